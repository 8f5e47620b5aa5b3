package kernels

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/dagbench/dagbench/dag"
)

// findings are the results of analysing the footprints of a graph's launches. That takes longer than most planners do,
// and does not depend on the backend, so all the plans of a graph share them.
type findings struct {
	once sync.Once
	// set holds the kernels that were analysed, and the resulting KeepsTables, ConstantLoads and Warnings.
	set *Set
	err error
}

// A findingsKey holds all that findings depend on. A graph never changes, but a header that its modules include may.
type findingsKey struct {
	graph   weak.Pointer[dag.Graph]
	arch    int
	ptxHash [sha256.Size]byte
}

// cachedFindings maps a findingsKey to its *findings, until the key's graph is garbage collected.
var cachedFindings sync.Map

// addFindings checks the accesses of g's launches, and sets s.KeepsTables, s.ConstantLoads and the first of s.Warnings.
// It analyses the launches only if no earlier call has done so for the same graph and code.
func (s *Set) addFindings(g *dag.Graph, arch int) error {
	key := findingsKey{graph: weak.Make(g), arch: arch, ptxHash: s.hashPTX()}
	entry, cached := cachedFindings.LoadOrStore(key, &findings{})
	if !cached {
		runtime.AddCleanup(g, cachedFindings.Delete, any(key))
	}

	f := entry.(*findings)
	f.once.Do(func() {
		f.set = &Set{Modules: s.Modules, Of: s.Of}
		analysed := f.set.analyse(g)
		f.err = f.set.checkAccesses(g, analysed)
		f.set.findConstantLoads(g, analysed)
	})
	if f.err != nil {
		return f.err
	}

	s.KeepsTables = f.set.KeepsTables
	s.Warnings = slices.Clone(f.set.Warnings)
	s.ConstantLoads = map[*Kernel][]int{}
	for written, k := range s.Of {
		s.ConstantLoads[k] = f.set.ConstantLoads[f.set.Of[written]]
	}
	return nil
}

// hashPTX returns a hash of the PTX of all the modules.
func (s *Set) hashPTX() [sha256.Size]byte {
	hash := sha256.New()
	for _, m := range s.Modules {
		fmt.Fprint(hash, len(m.ptxText), " ", m.ptxText)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
