// Package driver is the part of the CUDA driver API that package cuda uses, as a Go interface.
//
// Start with Driver, which has three implementations. The default binding (native*.go) loads libcuda at run time and
// needs no cgo. The gorgonia binding is selected by the build tag of that name. The third, for tests, is in
// internal/testenv/fakegpu.
package driver

import (
	"fmt"
	"unsafe"

	"github.com/dagbench/dagbench/internal/data/texture"
)

// OpenDevice returns the *cuda.Device for the first GPU of a driver. Package cuda sets it, so that tests can open a
// fake driver without a hook in the public API. The result is untyped because cuda imports this package.
var OpenDevice func(Driver) (any, error)

// A Driver makes CUDA driver calls. Most methods map to one call, and need a context to be current on the calling
// thread. A failed call returns an *Error.
type Driver interface {
	// Binding returns the name of the implementation, which results record.
	Binding() string
	// Version returns the driver's CUDA version, such as 12040 for 12.4.
	Version() (int, error)
	Device(ordinal int) (int, error)
	DeviceName(device int) (string, error)
	Attribute(device, attribute int) (int, error)

	// RetainContext and ReleaseContext act on the device's primary context.
	RetainContext(device int) (Handle, error)
	ReleaseContext(device int) error
	PushContext(context Handle) error
	PopContext() error
	Synchronize() error
	SetLimit(limit, value int) error
	Limit(limit int) (int, error)

	MemoryInfo() (free, total int, err error)
	Alloc(bytes int) (Ptr, error)
	Free(Ptr) error
	AllocPinned(bytes int) ([]byte, error)
	FreePinned([]byte) error
	// Write and Read are synchronous copies of at least one byte.
	Write(dst Ptr, src []byte) error
	Read(dst []byte, src Ptr) error

	// CreateArray makes the CUDA array of an object, and allows surfaces over it. CreateTexture makes a texture or a
	// surface, whose memory is such an array or else an address.
	CreateArray(texture.Object) (Handle, error)
	DestroyArray(Handle) error
	CreateTexture(o texture.Object, memory Ptr) (Handle, error)
	DestroyTexture(texture.Kind, Handle) error

	LoadModule(image []byte) (Handle, error)
	UnloadModule(Handle) error
	Global(module Handle, name string) (Ptr, error)
	Function(module Handle, name string) (Handle, error)
	FunctionAttribute(function Handle, attribute int) (int, error)
	SetFunctionAttribute(function Handle, attribute, value int) error
	// ResidentBlocks returns the number of blocks of that size that fit on one SM.
	ResidentBlocks(function Handle, threads, shared int) (int, error)

	CreateStream(highPriority bool) (Handle, error)
	DestroyStream(Handle) error
	CreateEvent(flags int) (Handle, error)
	Elapsed(from, to Handle) (milliseconds float32, err error)
	SynchronizeEvent(Handle) error
	DestroyEvent(Handle) error

	// StartProfiler attaches the CUPTI library at that path to the process.
	StartProfiler(library string) (Profiler, error)

	// The methods in this group are called once per task in timed runs, so they must not allocate.
	Launch(*Stream, Launch) error
	CopyAsync(*Stream, Copy) error
	MemsetAsync(*Stream, Memset) error
	Record(s *Stream, event Handle) error
	Wait(s *Stream, event Handle) error
	SynchronizeStream(*Stream) error
	QueryStream(*Stream) (idle bool, err error)
	LaunchGraph(s *Stream, exec Handle) error

	// The rest build and update CUDA graphs. A new node depends on the nodes in after.
	CreateGraph() (Handle, error)
	DestroyGraph(Handle) error
	AddLaunch(graph Handle, after []Node, l Launch) (Node, error)
	AddCopy(graph, context Handle, after []Node, c Copy) (Node, error)
	AddMemset(graph, context Handle, after []Node, m Memset) (Node, error)
	AddRecord(graph Handle, after []Node, event Handle) (Node, error)
	AddProgrammaticEdge(graph Handle, from, to Node) error
	CreateCondition(graph, context Handle) (Condition, error)
	AddConditional(graph, context Handle, after []Node, c Condition, kind int) (node Node, body Handle, err error)
	Instantiate(graph Handle, flags int) (Handle, error)
	SetLaunch(f *Frame, exec Handle, node Node, l Launch) error
	SetCopy(exec, context Handle, node Node, c Copy) error
	SetMemset(exec, context Handle, node Node, m Memset) error
	Upload(s *Stream, exec Handle) error
	DestroyExec(Handle) error
}

// An Error is a failed driver call.
type Error struct {
	// Call is the name of the driver function, such as cuMemAlloc_v2.
	Call string
	// Code is the CUresult, and Name is its name, such as CUDA_ERROR_OUT_OF_MEMORY.
	Code int
	Name string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s (%d)", e.Call, e.Name, e.Code) }

// A Handle is any opaque driver object, such as a CUcontext or a CUevent.
type Handle = uintptr

// A Ptr is a CUdeviceptr.
type Ptr uint64

// A Node is a CUgraphNode.
type Node uintptr

// A Condition is a CUgraphConditionalHandle.
type Condition uint64

// A Stream is a CUstream, with the scratch memory for calls on it. One goroutine may use it at a time.
type Stream struct {
	Handle Handle
	frame  Frame
}

// A Launch describes one kernel launch.
type Launch struct {
	Function    Handle
	Grid, Block [3]int
	// Shared is the dynamic shared memory per block, in bytes.
	Shared int
	// Params holds the address of each kernel parameter. WordParams is set if each has 8 bytes to itself.
	Params     []unsafe.Pointer
	WordParams bool
	// Overlap asks for programmatic dependent launch, and Cooperative for a cooperative launch. At most one is set.
	Overlap, Cooperative bool
}

// A Copy copies bytes in the direction that its addresses imply.
type Copy struct {
	Dst, Src Ptr
	Bytes    int
}

// A Memset sets bytes of device memory to one value.
type Memset struct {
	Dst   Ptr
	Bytes int
	Value byte
}
