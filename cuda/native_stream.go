package cuda

import "unsafe"

// A frame is the memory that a stream's calls pass to the driver. It lives on
// the heap with the stream, so that a call allocates nothing.
type frame struct {
	words     [11]uintptr
	args      Args
	params    [len(Args{})]*uint64
	config    launchConfig
	attribute launchAttribute
}

// parameters stores args and returns the array of pointers to them.
func (f *frame) parameters(args Args) **uint64 {
	f.args = args
	for i := range f.params {
		f.params[i] = &f.args[i]
	}
	return &f.params[0]
}

func (n *native) queue(s *Stream, function *symbol, args ...uintptr) error {
	return n.call(function, s.frame.words[:copy(s.frame.words[:], args)]...)
}

func (n *native) launch(s *Stream, l *Launch) error {
	f := &s.frame
	params := uintptr(unsafe.Pointer(f.parameters(l.Args)))
	if !l.Overlap {
		return n.queue(s, n.launchKernel, l.Kernel.handle,
			uintptr(l.Blocks), 1, 1, uintptr(l.Threads), 1, 1, uintptr(l.Shared), s.handle, params, 0)
	}
	f.attribute = launchAttribute{id: launchProgrammaticSerialization, value: [8]uint64{1}}
	f.config = launchConfig{shape: shapeOf(l), stream: s.handle, attributes: &f.attribute, count: 1}
	return n.queue(s, n.launchKernelEx, uintptr(unsafe.Pointer(&f.config)), l.Kernel.handle, params, 0)
}

func (n *native) copyAsync(s *Stream, c Copy) error {
	return n.queue(s, n.memcpyAsync, uintptr(c.Dst), uintptr(c.Src), uintptr(c.Bytes), s.handle)
}

func (n *native) fillAsync(s *Stream, f Fill) error {
	return n.queue(s, n.memsetAsync, uintptr(f.Dst), uintptr(f.Value), uintptr(f.Bytes), s.handle)
}

func (n *native) record(s *Stream, event handle) error {
	return n.queue(s, n.eventRecord, event, s.handle)
}

func (n *native) wait(s *Stream, event handle) error {
	return n.queue(s, n.streamWait, s.handle, event, 0)
}

func (n *native) synchronizeStream(s *Stream) error { return n.queue(s, n.streamSync, s.handle) }

func (n *native) launchGraph(s *Stream, exec handle) error {
	return n.queue(s, n.graphLaunch, exec, s.handle)
}
