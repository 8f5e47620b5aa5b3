package apply

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/testenv"
)

// The IDs of the images that a script has. The first four hold the kernels of testdata/kernels.cu, and only the first has PTX.
const (
	provedImage = iota + 1
	cublasImage
	pytorchImage
	opaqueImage
	// unreadImage is one of PyTorch's, whose kernels may have any names.
	unreadImage
	// namedImage is a library's, and holds the kernels that are known by the names below.
	namedImage
)

const (
	conversionSymbol  = "_ZN5cudnn16nchwToNhwcKernelEPKfPf"
	elementwiseSymbol = "_ZN2at6native29vectorized_elementwise_kernelILi4E3AddSt5arrayIPcLm2EEEEviT0_T1_"
)

// segment is the only allocation of a script's program, and foreignAddress is in memory that is not an allocation.
var segment = extent{0x7f00_1200_0000, 1 << 30}

const foreignAddress uint64 = 0x7e00_0000_0000

// A script writes the description of a graph, as if a program that uses PyTorch's allocator captured it from one stream.
type script struct {
	graph
	process *process
	time    uint64
}

// compile returns the machine code and the PTX of some source.
func compile(tb testing.TB, file cuda.File) (machineCode, text []byte) {
	file.Arch = 90
	compiled, err := testenv.Toolkit(tb).CompileFile(file)
	must(tb, err)
	return compiled.Binary.Image, []byte(compiled.PTX)
}

func newScript(tb testing.TB) *script {
	source, err := os.ReadFile("testdata/kernels.cu")
	must(tb, err)
	file := cuda.File{Name: "testdata/kernels.cu", Text: string(source)}
	_, text := compile(tb, file)
	file.Options = []string{"-DNO_VARIABLES"}
	bare, _ := compile(tb, file)

	s := &script{process: newProcess(1, &inject.Tools{Toolkit: testenv.Toolkit(tb)}, 1<<30)}
	for id, from := range map[int]image{
		provedImage:  {contents: text},
		cublasImage:  {contents: bare, Loader: "/lib/libcublasLt.so.13"},
		pytorchImage: {contents: bare, Holder: "/lib/libtorch_cuda.so"},
		unreadImage:  {Holder: "/lib/libtorch_cuda.so"},
		opaqueImage:  {contents: bare, Loader: "/lib/libtorch_cuda.so"},
	} {
		s.process.modules[id] = readModule(tb.Context(), nil, from, 90)
	}
	conversion := cubin.Kernel{Symbol: conversionSymbol, Params: []cubin.Param{{Offset: 0, Size: 8}, {Offset: 8, Size: 8}}}
	elementwise := cubin.Kernel{Symbol: elementwiseSymbol, Params: packedParams}
	s.process.modules[namedImage] = &module{vendor: pytorch}
	s.process.modules[namedImage].Image = &cubin.Image{Kernels: []cubin.Kernel{conversion, elementwise, {Symbol: "pack", Params: packedParams}}}
	return s.restart()
}

// restart returns a script for another graph of the same process.
func (s *script) restart() *script {
	g := graph{Allocations: []extent{segment}, Foreign: []extent{{foreignAddress, 1}}, Start: 1000, Alone: true}
	return &script{graph: g, process: s.process, time: g.Start}
}

// tensorBytes is the size of every tensor. The tensor in a slot starts where the one in the slot before it ends.
const tensorBytes = 1024

func slot(n int) uint64 { return segment.Address + uint64(n)*tensorBytes }

// input makes a tensor that is older than the graph, and returns its address.
func (s *script) input(n int) uint64 {
	s.Tensors = append(s.Tensors, tensor{extent: extent{slot(n), tensorBytes}, Allocated: 1 + uint64(len(s.Tensors))%s.Start})
	return slot(n)
}

func (s *script) allocate(n int) uint64 {
	s.time++
	s.Tensors = append(s.Tensors, tensor{extent: extent{slot(n), tensorBytes}, Allocated: s.time})
	return slot(n)
}

func (s *script) free(address uint64) {
	s.time++
	s.Tensors[slices.IndexFunc(s.Tensors, func(t tensor) bool { return t.Address == address && t.Freed == 0 })].Freed = s.time
}

func (s *script) add(n node) *node {
	n.Time = s.time
	if len(s.Nodes) > 0 {
		s.Edges = append(s.Edges, edge{From: len(s.Nodes) - 1, To: len(s.Nodes)})
	}
	s.Nodes = append(s.Nodes, n)
	return &s.Nodes[len(s.Nodes)-1]
}

// launch adds a kernel of 32 threads. An argument of type uint64 takes 8 bytes, and one of type int takes 4.
func (s *script) launch(image int, symbol string, arguments ...any) *node {
	n := node{Kind: kernelNode, Symbol: symbol, Image: image, Grid: [3]int{1, 1, 1}, Block: [3]int{32, 1, 1}}
	for _, argument := range arguments {
		offset := len(n.Arguments)
		if address, ok := argument.(uint64); ok {
			n.Arguments = binary.LittleEndian.AppendUint64(n.Arguments, address)
		} else {
			n.Arguments = binary.LittleEndian.AppendUint32(n.Arguments, uint32(argument.(int)))
		}
		n.Params = append(n.Params, cubin.Param{Offset: offset, Size: len(n.Arguments) - offset})
	}
	return s.add(n)
}

func (s *script) fill(image int, out uint64) *node { return s.launch(image, "fill", out, 32, 0) }

func (s *script) mix(image int, from, out uint64) { s.launch(image, "mix", from, from, out, 32) }

var packedParams = []cubin.Param{{Offset: 0, Size: 4}, {Offset: 4, Size: 4}, {Offset: 8, Size: 16}}

// packed adds a library's kernel, whose last parameter is a struct of addresses.
func (s *script) packed(symbol string, first, second uint64) {
	s.launch(namedImage, symbol, 32, 0, first, second).Params = packedParams
}

// product adds a kernel of one of cuBLAS's products.
func (s *script) product(number, from, out uint64) {
	s.launch(cublasImage, "mix", from, from, out, 32).Call = libraryCall{Number: number, Inputs: []extent{{Address: from}}}
}

func (s *script) convolve(number, from, out uint64) {
	tensors := []extent{{Address: from}, {Address: out}, {Address: from}}
	s.launch(cublasImage, "mix", from, from, out, 32).Call = libraryCall{Number: number, Convolved: tensors}
}

// convert adds one of cuDNN's conversions between layouts. The call's number is zero if it was not observed.
func (s *script) convert(call, from, out uint64) {
	s.launch(namedImage, conversionSymbol, from, out).Call = libraryCall{Number: call}
}

func (s *script) copy(to, from uint64) {
	s.add(node{Kind: copyNode, Bytes: 8, Arguments: binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, to), from)})
}

// branch fills a temporary in slot 0, and mixes it into an input in another slot.
func (s *script) branch(out int) {
	temporary := s.allocate(0)
	s.fill(provedImage, temporary)
	s.mix(provedImage, temporary, s.input(out))
	s.free(temporary)
}

// send has the process answer a message, on a GPU that has no dependent launch unless the message says otherwise.
func (s *script) send(tb testing.TB, m message) (orders, Result) {
	m.Free = 64 << 30
	return s.process.answer(tb.Context(), &m)
}

// outline lists each node's predecessors in a rewrite, with a star if the node's addresses change.
func (s *script) outline(w *rewrite) string {
	if w == nil {
		return "unchanged"
	}
	nodes := make([]string, len(s.Nodes))
	for _, e := range w.edges {
		nodes[e.To] += fmt.Sprint("<", e.From)
	}
	for _, c := range w.changes {
		nodes[c.node] += strings.Repeat("*", min(len(c.patches), 1))
	}
	for i := range nodes {
		nodes[i] = fmt.Sprint(i, nodes[i])
	}
	return strings.Join(nodes, " ")
}

func TestRewrites(t *testing.T) {
	// between puts a node between two fills of one tensor and two of another. Only a barrier orders the pairs.
	between := func(add func(s *script)) func(*script) {
		return func(s *script) {
			s.fill(provedImage, s.input(20))
			s.fill(provedImage, s.input(22))
			add(s)
			s.fill(provedImage, s.input(24))
		}
	}
	const barrier = "0 1 2<0<1 3<2"
	// reused puts some nodes between the first kernel that is given a temporary and its end, and then reuses its memory.
	reused := func(use func(s *script, temporary uint64)) func(*script) {
		return func(s *script) {
			temporary := s.allocate(0)
			s.fill(provedImage, temporary)
			use(s, temporary)
			s.free(temporary)
			s.branch(4)
		}
	}
	// atFloatOne adds two kernels whose temporaries start at an address that ends in the bits of that number.
	atFloatOne := func(more func(*script)) func(*script) {
		return func(s *script) {
			n := int(math.Float32bits(1)-uint32(segment.Address)) / tensorBytes
			for _, out := range []int{2, 4} {
				s.packed("pack", s.input(out), s.allocate(n))
				s.free(slot(n))
			}
			more(s)
		}
	}
	mixOut := func(s *script, temporary uint64) { s.mix(provedImage, temporary, s.input(2)) }

	base := newScript(t)
	for i, c := range []struct {
		name         string
		write        func(s *script)
		want, reason string
	}{
		{"no nodes", func(*script) {}, "unchanged", ""},
		{"a chain", func(s *script) {
			s.fill(provedImage, s.input(0))
			s.mix(provedImage, slot(0), s.input(2))
		}, "unchanged", ""},
		{"parts of one tensor", func(s *script) {
			s.fill(provedImage, s.input(0))
			s.fill(provedImage, slot(0)+128)
			s.fill(provedImage, slot(0)+252)
		}, "0 1 2<1", ""},
		{"an index that depends on data", func(s *script) {
			s.launch(provedImage, "route", s.input(2), s.input(4), s.input(0)+512, 32)
			s.fill(provedImage, slot(0))
			s.fill(provedImage, s.input(6))
		}, "0 1<0 2", ""},
		{"a pointer to an end, which is also a start", func(s *script) {
			s.fill(provedImage, s.input(1))
			s.fill(provedImage, s.input(0)+tensorBytes-128)
			s.launch(provedImage, "last", slot(1), s.input(4))
		}, "0 1 2<1", ""},
		{"a pointer that may be either", func(s *script) {
			s.fill(provedImage, s.input(1))
			s.fill(provedImage, s.input(0))
			s.launch(provedImage, "route", s.input(4), s.input(6), slot(1), 32)
		}, "0 1 2<0<1", ""},
		{"a library's kernel has all of its tensors", func(s *script) {
			s.fill(pytorchImage, s.input(0))
			s.fill(pytorchImage, slot(0)+512)
			s.fill(pytorchImage, s.input(1))
		}, "0 1<0 2", ""},
		{"one of Thrust's may have an end", reused(func(s *script, temporary uint64) {
			s.launch(unreadImage, "_ZN6thrust6searchEPiS0_", temporary, s.input(1))
		}), "unchanged", ""},
		{"a library's kernel is handed the pointers of the one before", func(s *script) {
			s.launch(cublasImage, "publish", s.input(0), s.input(2))
			s.launch(cublasImage, "follow", slot(2), s.input(4), 32)
			s.fill(provedImage, slot(0))
			s.fill(provedImage, s.input(6))
		}, "0 1<0 2<1 3", ""},

		{"products only read their inputs, and hand nothing to each other", func(s *script) {
			s.product(1, s.input(0), s.input(2))
			s.product(2, slot(0), s.input(4))
			s.product(3, slot(2), slot(0))
		}, "0 1 2<0<1", ""},
		{"a convolution only reads the tensors other than its new one", func(s *script) {
			s.convolve(1, s.input(0), s.allocate(2))
			s.convolve(2, slot(0), s.allocate(4))
			s.convolve(3, slot(2), slot(0))
		}, "0 1 2<0<1", ""},
		{"a tensor that has been written is not new", func(s *script) {
			s.fill(provedImage, s.input(0))
			s.mix(provedImage, slot(0), s.allocate(2))
			s.launch(cublasImage, "mix", slot(2), s.input(4), slot(0), 32).Call = libraryCall{
				Number: 1, Convolved: []extent{{Address: slot(2)}, {Address: slot(0)}, {Address: slot(4)}},
			}
			s.mix(provedImage, slot(0), s.input(6))
		}, "unchanged", ""},
		{"an elementwise kernel writes only its first array", func(s *script) {
			s.packed(elementwiseSymbol, s.input(2), s.input(0))
			s.packed(elementwiseSymbol, s.input(4), slot(0))
			s.packed(elementwiseSymbol, slot(0), s.input(6))
		}, "0 1 2<0<1", ""},
		{"two conversions share a workspace", func(s *script) {
			s.convert(1, s.input(2), s.input(0)+512)
			s.convert(1, s.input(4), slot(0))
			s.mix(cublasImage, slot(0), s.input(6))
		}, "0 1 2<0<1", ""},
		{"unless the second reads it", func(s *script) {
			s.convert(1, s.input(2), s.input(0))
			s.convert(1, slot(0), slot(0)+512)
		}, "unchanged", ""},
		{"or writes the same part", func(s *script) {
			s.convert(1, s.input(2), s.input(0))
			s.convert(1, s.input(4), slot(0))
		}, "unchanged", ""},
		{"or they are of different calls", func(s *script) {
			s.convert(1, s.input(2), s.input(0))
			s.convert(2, s.input(4), slot(0)+512)
		}, "unchanged", ""},
		{"or of unknown calls", func(s *script) {
			s.convert(0, s.input(2), s.input(0))
			s.convert(0, s.input(4), slot(0)+512)
		}, "unchanged", ""},

		{"no barrier", between(func(s *script) { s.fill(cublasImage, s.input(0)) }), "0 1 2 3", ""},
		{"no PTX", between(func(s *script) { s.fill(opaqueImage, s.input(0)) }), barrier, "is not one of PyTorch's"},
		{"no image", between(func(s *script) { s.fill(0, s.input(0)) }), barrier, "does not follow"},
		{"other parameters", between(func(s *script) { s.launch(cublasImage, "fill", s.input(0)) }), barrier, "its parameters"},
		{"no address", between(func(s *script) { s.fill(cublasImage, 0) }), barrier, "none of its arguments"},
		{"foreign memory", between(func(s *script) { s.fill(provedImage, foreignAddress) }), barrier, "not a plain allocation"},
		{"cooperative", between(func(s *script) { s.fill(provedImage, s.input(0)).Cooperative = true }), barrier, "cooperative"},
		{"changed after its capture", between(func(s *script) { s.fill(provedImage, s.input(0)).Time = 0 }), barrier, "not captured"},
		{"a host node", between(func(s *script) { s.add(node{Kind: otherNode}) }), barrier, "neither a kernel"},
		{"a copy past its tensor", between(func(s *script) { s.copy(s.input(0)+tensorBytes-4, s.input(2)) }), barrier, "not within one"},
		{"an upload", between(func(s *script) { s.copy(s.input(0), 0) }), barrier, "not within one"},
		{"a stored address", between(func(s *script) { s.launch(provedImage, "publish", s.input(0), s.input(2)) }), barrier, "may store"},
		{"a loaded address", between(func(s *script) { s.launch(provedImage, "follow", s.input(0), s.input(2), 32) }), barrier, "does not come from"},
		{"a copy of an uploaded table", func(s *script) {
			s.copy(s.input(0), 0)
			s.copy(s.input(2), slot(0))
			s.fill(provedImage, s.input(4))
			s.launch(cublasImage, "follow", slot(2), s.input(6), 32)
		}, "0 1<0 2<0 3<1<2", "may hold addresses"},

		{"a temporary moves", reused(mixOut), "0* 1<0* 2 3<2", ""},
		{"unless it is older than the graph", func(s *script) {
			reused(mixOut)(s)
			s.Tensors[0].Allocated = 999
		}, "unchanged", ""},
		{"or another graph was captured meanwhile", func(s *script) {
			reused(mixOut)(s)
			s.Alone = false
		}, "unchanged", ""},
		{"or a barrier could find it", func(s *script) {
			temporary := s.allocate(0)
			s.add(node{Kind: otherNode})
			s.mix(cublasImage, temporary, s.input(2))
			s.free(temporary)
			s.branch(4)
		}, "unchanged", "neither a kernel"},
		{"or a word only looks like its address", reused(func(s *script, temporary uint64) {
			s.launch(provedImage, "mix", temporary, temporary, s.input(2), 32, 0, int(uint32(temporary+4)), int(temporary>>32))
		}), "unchanged", ""},
		{"or a struct points into its middle", reused(func(s *script, temporary uint64) {
			s.packed("pack", s.input(2), temporary+128)
		}), "unchanged", ""},
		{"or it is read under the name of the next tensor", func(s *script) {
			s.fill(provedImage, s.allocate(0))
			s.free(slot(0))
			s.mix(provedImage, s.allocate(0), s.input(2))
		}, "unchanged", ""},
		{"a struct's word that may be the float 1 is not changed", atFloatOne(func(*script) {}), "unchanged", ""},
		{"unless another launch has an address there", atFloatOne(func(s *script) { s.packed("pack", slot(2), slot(4)) }), "0* 1 2<0<1", ""},
		{"a temporary that is read after it was freed moves with its reader", func(s *script) {
			s.fill(provedImage, s.allocate(0))
			s.free(slot(0))
			s.mix(provedImage, slot(0), s.input(2))
			s.branch(4)
		}, "0* 1<0* 2 3<2", ""},
	} {
		s := base.restart()
		c.write(s)
		o, result := s.send(t, message{Kind: "instantiated", Number: i, Graph: s.graph})
		heldBack := strings.Join(result.HeldBack, "; ")
		if got := s.outline(o.rewrite); got != c.want || !strings.Contains(heldBack, c.reason) || c.reason == "" && heldBack != "" {
			t.Errorf("%s: got %s, held back by %q; want %s, %q", c.name, got, heldBack, c.want, c.reason)
		}
	}
}

func TestATableThatIsSeenAfterTheFirstLaunchChangesTheRewrite(t *testing.T) {
	s := newScript(t)
	s.fill(provedImage, s.input(0))
	s.fill(provedImage, s.input(2))
	s.launch(cublasImage, "follow", s.input(4), s.input(6), 32)

	o, _ := s.send(t, message{Kind: "instantiated", Graph: s.graph})
	if !slices.Equal(o.trial, []form{original}) || !slices.Equal(o.peeks, []uint64{slot(4), slot(6)}) {
		t.Fatalf("got %+v, but the original must run before the peeks", o)
	}
	o, _ = s.send(t, message{Kind: "timed", Tables: []extent{{Address: slot(4)}}})
	if got := s.outline(o.rewrite); got != "0 1 2<0<1" {
		t.Errorf("got %s", got)
	}
}

func TestLibrariesKernelsThatFollowAddressesAreKnownByName(t *testing.T) {
	for symbol, want := range map[string]bool{
		"_Z4gemvPPf":    true,
		"_Z4gemvPKPKf":  true,
		"_Z4gemvPfPKfi": false,
		"_Z4gemvI23cublasGemvTensorBatchedIfEEvT_":        true,
		"_Z4gemvI30cublasGemvTensorStridedBatchedIfEEvT_": false,
		"ncclDevKernel_Generic":                           true,
		"nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_NNT":       false,
	} {
		if reason := whyOpaque(&module{vendor: nvidia}, &node{Symbol: symbol}); (reason != "") != want {
			t.Errorf("%s: got %q", symbol, reason)
		}
	}
}

// BenchmarkRewrite answers the description of a graph of 1,000 nodes, whose kernels have been read and rebuilt before.
// Every launch differs from the others, and every second node makes a temporary.
func BenchmarkRewrite(b *testing.B) {
	for name, image := range map[string]int{"ptx": provedImage, "library": cublasImage} {
		b.Run(name, func(b *testing.B) {
			s := newScript(b)
			for i := range 500 {
				temporary := s.allocate(i % 3)
				s.launch(image, "fill", temporary, 32, i)
				s.launch(image, "gather", temporary, temporary, s.input(3+i), 32, 1+i%256)
				s.free(temporary)
			}
			rewrite := func() {
				o, _ := s.send(b, message{Kind: "instantiated", Graph: s.graph, device: device{Arch: 90}})
				if o.rewrite == nil || o.rewrite.arena == nil {
					b.Fatal("nothing moved")
				}
				o.encode()
				s.send(b, message{Kind: "retired"})
			}
			rewrite()
			for b.Loop() {
				rewrite()
			}
		})
	}
}
