package apply

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
)

// This file holds what is assumed about kernels that have no PTX. Those of PyTorch, cuBLAS and cuDNN are taken to reach
// memory only through their arguments, except in the cases below. All others are barriers.

// A vendor says whose library an image belongs to.
type vendor int

const (
	unknownVendor vendor = iota
	pytorch
	nvidia
)

var (
	pytorchLibrary = regexp.MustCompile(`^libtorch_cuda\.so`)
	nvidiaLibrary  = regexp.MustCompile(`^lib(cublas|cublasLt|cudnn\w*)\.so`)

	// indirectKernel matches the signatures of kernels that take tables of pointers, or communicate with other work.
	indirectKernel = regexp.MustCompile(`(?i)\*( const| volatile| restrict)*\*|ptr_?array|group(ed)?_?(gemm|problem)|gemmgrouped|gemvtensorbatched|nccl|nvshmem|c10d|atomic_sync|flag_kernel`)
	// PyTorch makes tables of pointers with the kernel of arange.
	arangeKernel = regexp.MustCompile(`arange_cuda_out`)
	// Thrust's kernels may take the end of an array, as its searches do.
	thrustKernel = regexp.MustCompile(`6thrust`)
	// layoutKernel matches cuDNN's conversions between layouts, which store only the values that they load.
	layoutKernel = regexp.MustCompile(`nchwToNhwcKernel|nhwcToNchwKernel`)
)

// vendorOf returns an image's vendor. NVIDIA's libraries also load code that they have unpacked or compiled. What
// PyTorch loads from elsewhere may be the user's.
func vendorOf(from image) vendor {
	switch {
	case pytorchLibrary.MatchString(filepath.Base(from.Holder)):
		return pytorch
	case nvidiaLibrary.MatchString(filepath.Base(cmp.Or(from.Holder, from.Loader))):
		return nvidia
	}
	return unknownVendor
}

// isAssumed reports whether the task is a library's kernel whose footprint rests on this file's assumptions.
func (t *task) isAssumed() bool { return t.isFreeKernel() && !t.hasPTX() }

// handOverPointers gives each of NVIDIA's kernels the pointers of the one before it in the same call of the library. That
// one may have stored them in a workspace, as descriptors. Kernels belong to one call if they share memory, no tensor
// was allocated or freed between them, and they are not known to be of different calls.
func (a *analysis) handOverPointers() {
	lastUser := map[*block]*task{}
	for _, t := range a.tasks {
		if !t.isAssumed() || t.module.vendor != nvidia {
			continue
		}
		has := map[*block]bool{}
		for _, p := range t.pointers {
			has[p.in] = true
		}
		for _, p := range t.pointers {
			earlier := lastUser[p.in]
			if earlier == nil || earlier.Time != t.Time || earlier.Call.Number != t.Call.Number {
				continue
			}
			for _, q := range earlier.pointers {
				if !has[q.in] {
					has[q.in] = true
					t.handed = append(t.handed, q)
				}
			}
		}
		if !layoutKernel.MatchString(t.Symbol) {
			for _, p := range t.pointers {
				lastUser[p.in] = t
			}
		}
	}
}

// holdTableReaders finds the libraries' kernels that may be given a table of pointers, as cuBLAS's batched products
// are. Their signatures do not show it. A table was either seen at the address that a kernel is given, or may be
// written within the graph by a barrier, and perhaps copied from there.
func (a *analysis) holdTableReaders(tables []extent) {
	isSeen := map[uint64]bool{}
	for _, x := range tables {
		isSeen[x.Address] = true
	}
	suspect := map[*block]bool{}
	for _, t := range a.tasks {
		for _, p := range t.pointers {
			suspect[p.in] = suspect[p.in] || t.barrier != ""
		}
	}

	mayBeTable := func(p pointer) bool { return suspect[p.in] || isSeen[p.address] }
	for _, t := range a.tasks {
		switch {
		case t.barrier != "" || !slices.ContainsFunc(t.pointers, mayBeTable):
		case t.Kind == copyNode:
			suspect[t.pointers[0].in] = true
		case t.isAssumed():
			t.hold("it has no PTX, and is given memory that may hold addresses")
		}
	}
}

// peeks returns the addresses at which holdTableReaders would want to know of a table. They include the sources of
// copies, since the copy of a table may have been overwritten by the time of the peek.
func (a *analysis) peeks() (addresses []uint64) {
	if !slices.ContainsFunc(a.tasks, (*task).isAssumed) {
		return nil
	}
	for _, t := range a.tasks {
		for _, p := range t.pointers {
			if (t.isAssumed() || t.Kind == copyNode) && p.address%inject.PointerBytes == 0 {
				addresses = append(addresses, p.address)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
