package driver

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/dagbench/dagbench/internal/host/clib"
)

// A Profiler records when each of the process's kernels, copies and memsets runs. The real one uses CUPTI's activity API.
// Its errors match errors.ErrUnsupported, since they say nothing about the work itself.
type Profiler interface {
	// StreamID and NodeID return the numbers by which activities name a stream, and a node of the graph that exec was
	// made from.
	StreamID(stream Handle) (uint32, error)
	NodeID(exec Handle, node Node) (uint64, error)
	// Take returns the activities since it was last called, in no particular order. The device must be idle.
	Take() ([]Activity, error)
	// Stop detaches the profiler from the process. The device must be idle.
	Stop() error
}

// An Activity is one run of a kernel, a copy or a memset. The driver may split a large copy into several.
type Activity struct {
	// Start and End are in nanoseconds. The profiler's clock has its own origin, and its rate may differ a little from
	// that of the GPU's clock.
	Start, End uint64
	// Node is 0 unless the activity is part of a CUDA graph.
	Node   uint64
	Stream uint32
	// Call numbers the call of the driver that issued the work. A later call has a higher number.
	Call uint32
}

// These are values of CUpti_ActivityKind.
const (
	activityMemcpy           = 1
	activityMemset           = 2
	activityConcurrentKernel = 10
)

// flushForced is CUPTI_ACTIVITY_FLAG_FLUSH_FORCED.
const flushForced = 1

// minCUPTIVersion is that of CUDA 12.6. An older CUPTI may crash a process with CUDA graphs when it is attached again.
const minCUPTIVersion = 24

// A recordLayout holds the byte offsets of some fields in one kind of activity record. New versions of a record add
// their fields after these.
type recordLayout struct{ start, end, stream, call, node uintptr }

var recordLayouts = map[uint32]recordLayout{
	activityMemcpy:           {start: 16, end: 24, stream: 40, call: 44, node: 64},
	activityMemset:           {start: 16, end: 24, stream: 40, call: 44, node: 64},
	activityConcurrentKernel: {start: 16, end: 24, stream: 48, call: 92, node: 144},
}

func (l recordLayout) read(record unsafe.Pointer) Activity {
	data := unsafe.Slice((*byte)(record), l.node+8)
	order := binary.NativeEndian
	return Activity{
		Start:  order.Uint64(data[l.start:]),
		End:    order.Uint64(data[l.end:]),
		Node:   order.Uint64(data[l.node:]),
		Stream: order.Uint32(data[l.stream:]),
		Call:   order.Uint32(data[l.call:]),
	}
}

// A cupti is the Profiler of the real driver.
type cupti struct {
	getVersion, subscribe, registerCallbacks, enable, flush, nextRecord, finalize *clib.Func
	streamID, execID, nodeID                                                      *clib.Func
}

// attached is locked from the start of a profiler until its end, since a process can have only one.
var attached sync.Mutex

func (*native) StartProfiler(library string) (Profiler, error) {
	if library == "" {
		return nil, errors.New("there is no CUPTI")
	}
	lib := clib.Open(library)
	c := &cupti{
		getVersion:        lib.Func("cuptiGetVersion"),
		subscribe:         lib.Func("cuptiSubscribe"),
		registerCallbacks: lib.Func("cuptiActivityRegisterCallbacks"),
		enable:            lib.Func("cuptiActivityEnable"),
		flush:             lib.Func("cuptiActivityFlushAll"),
		nextRecord:        lib.Func("cuptiActivityGetNextRecord"),
		finalize:          lib.Func("cuptiFinalize"),
		streamID:          lib.Func("cuptiGetStreamIdEx"),
		execID:            lib.Func("cuptiGetGraphExecId"),
		nodeID:            lib.Func("cuptiGetGraphNodeId"),
	}
	if err := lib.Err(); err != nil {
		return nil, err
	}
	var version uint32
	if callCUPTI(c.getVersion, uintptr(unsafe.Pointer(&version))) != nil || version < minCUPTIVersion {
		return nil, errors.New("CUPTI is older than CUDA 12.6")
	}
	if !attached.TryLock() {
		return nil, errors.New("a profiler is already attached")
	}

	// Subscribing is how CUPTI tells whether another tool is using it, which must then be left alone.
	var subscriber Handle
	if err := callCUPTI(c.subscribe, uintptr(unsafe.Pointer(&subscriber)), 0, 0); err != nil {
		attached.Unlock()
		return nil, err
	}
	lend, takeBack := bufferCallbacks()
	err := callCUPTI(c.registerCallbacks, lend, takeBack)
	for kind := range recordLayouts {
		err = cmp.Or(err, callCUPTI(c.enable, uintptr(kind)))
	}
	if err != nil {
		return nil, cmp.Or(err, c.Stop())
	}
	return c, nil
}

//go:uintptrescapes
func callCUPTI(function *clib.Func, args ...uintptr) error {
	if status := function.Call(args...); status != 0 {
		return fmt.Errorf("%w: %s gave CUPTI error %d", errors.ErrUnsupported, function.Name, status)
	}
	return nil
}

func (c *cupti) StreamID(stream Handle) (id uint32, err error) {
	err = callCUPTI(c.streamID, 0, stream, 0, uintptr(unsafe.Pointer(&id)))
	return id, err
}

// NodeID relies on the form of a node's ID: its graph's ID in the high half, and its place there in the low half.
// Activities name the node's copy in the executable graph.
func (c *cupti) NodeID(exec Handle, node Node) (uint64, error) {
	var graph uint32
	var original uint64
	err := cmp.Or(
		callCUPTI(c.execID, exec, uintptr(unsafe.Pointer(&graph))),
		callCUPTI(c.nodeID, uintptr(node), uintptr(unsafe.Pointer(&original))))
	return uint64(graph)<<32 | uint64(uint32(original)), err
}

func (c *cupti) Take() (activities []Activity, err error) {
	err = callCUPTI(c.flush, flushForced)
	for _, buffer := range recordBuffers.takeFilled() {
		var record unsafe.Pointer
		for c.nextRecord.Call(uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), uintptr(unsafe.Pointer(&record))) == 0 {
			if layout, ok := recordLayouts[*(*uint32)(record)]; ok {
				activities = append(activities, layout.read(record))
			}
		}
	}
	return activities, err
}

// Stop finalizes CUPTI. If its activities were only disabled, every later launch in the process would stay slower.
func (c *cupti) Stop() error {
	defer attached.Unlock()
	_, err := c.Take()
	return cmp.Or(err, callCUPTI(c.finalize))
}

// A bufferLender holds the buffers that CUPTI writes its records to. CUPTI calls it from any thread.
type bufferLender struct {
	mu sync.Mutex
	// lent keeps each buffer from the garbage collector while only CUPTI uses it.
	lent   map[*byte][]byte
	filled [][]byte
}

var recordBuffers = bufferLender{lent: map[*byte][]byte{}}

// bufferCallbacks returns the lender's methods as C functions. Those are never freed, so they are made once.
var bufferCallbacks = sync.OnceValues(func() (lend, takeBack uintptr) {
	return purego.NewCallback(recordBuffers.lend), purego.NewCallback(recordBuffers.takeBack)
})

// lend is a CUpti_BuffersCallbackRequestFunc.
func (l *bufferLender) lend(start, size, maxRecords *uintptr) {
	// A buffer holds a few thousand records. A larger one would delay the launch that asks for it.
	buffer := make([]byte, 1<<20)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lent[&buffer[0]] = buffer
	*start = uintptr(unsafe.Pointer(&buffer[0]))
	*size = uintptr(len(buffer))
	*maxRecords = 0
}

// takeBack is a CUpti_BuffersCallbackCompleteFunc.
func (l *bufferLender) takeBack(_ Handle, _ uint32, start *byte, _, validBytes uintptr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if validBytes > 0 {
		l.filled = append(l.filled, l.lent[start][:validBytes])
	}
	delete(l.lent, start)
}

func (l *bufferLender) takeFilled() [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	filled := l.filled
	l.filled = nil
	return filled
}
