package capture

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dagbench/dagbench/internal/data/texture"
)

// An event is one line of the recorder's log. Its kind decides which other fields are set:
//
//	begin    the region starts: Region, Launch
//	device   the region's first work is issued: Arch
//	allocate an allocation or a tensor comes to exist: Address, Bytes, Ordinal, and the fields from Tensor to Captured
//	free     an allocation or a tensor is freed: Address, Tensor
//	memory   the region first may use an allocation: Memory, Address, Mapped, HostVisible, IsArray, File
//	module   the region first launches a kernel of a module: Module, Symbol, Cubins, Certain, Image, Variables
//	launch   a kernel is launched: Stream, Module, and the fields from Symbol to Textures
//	copy     a copy is issued: Stream, From, To, Bytes, Height, Depth
//	memset   a memset is issued: Stream, To, Bytes, Height, Depth, Pattern
//	record   a marker is recorded on a stream: Stream, Marker
//	wait     a stream waits for a marker: Stream, Marker
//	sync     the host waits for a Stream, for a Marker or, with neither, for the whole device
//	assign   a CUDA graph starts, and gives a condition its default: Stream, Handle, Value
//	enter    the body of a conditional node starts: Stream, and the fields from Handle to Bodies
//	leave    the innermost body ends
//	callback the driver has called a function of the program's
//	dropped  the host reads device memory that is neither an allocation nor a known variable
//	limit    the context has a limit that the program set: Limit, Value
//	missed   PyTorch's allocator has had tensors that the recorder did not hear of
//	final    an allocation is still live when the region ends: Memory, File
//	last     an allocation is about to be freed: Memory, File
//	end      the region ends: Launch
//	refused  the region does something that cannot be recorded: Reason
//
// A launch, copy, memset, assignment, body or refusal also has a position.
type event struct {
	Kind string `json:"event"`
	position
	// Part numbers the launches, copies and memsets of one call, from 0.
	Part int
	// Region says how the region was selected: "whole", "profiler", "nvtx", "launches" or "step".
	Region string
	Reason string
	Arch   int
	Limit  limit
	Value  int

	// Memory and Module number the allocations and the modules, from 1.
	Memory, Module int
	Address        uint64
	Bytes          int
	// Ordinal is the number of allocations that the program had made before this one.
	Ordinal int
	// Mapped is set for memory from cuMemMap, and HostVisible for managed and pinned memory.
	Mapped, HostVisible bool
	// IsArray is set for a CUDA array, whose address the recorder has made up.
	IsArray bool
	// Tensor is set for a block of PyTorch's allocator, and Earlier for memory that existed before the region.
	Tensor, Earlier bool
	// TypeAndShape is as in allocation.
	TypeAndShape string
	// Divided is set for an allocation that has held tensors. Captured is set for a tensor that was allocated during a
	// stream capture, and for an allocation that has held such a tensor.
	Divided, Captured bool
	// File names the file that holds an allocation's contents. An allocation node of a CUDA graph has none.
	File string
	// Cubins name the files of the cubins that define Symbol and may be the module's, in the order in which they were
	// loaded. Certain is set if the recorder knows that the only one is the module's.
	Cubins  []struct{ File string }
	Certain bool
	// Image names the file that holds the fat binary or PTX that a module was loaded from, if that was not the cubin.
	Image     string
	Variables []loggedVariable

	Stream *stream
	// Marker identifies a CUDA event, or a CUDA graph or one of its nodes.
	Marker uint64

	// Handle is that of a conditional node's condition. Body counts from 0 among the node's Bodies.
	Handle       uint64
	Type         conditionalType
	Body, Bodies int

	Symbol               string
	Grid, Block, Cluster [3]int
	Shared               int
	Cooperative          bool
	// Arguments holds the bytes of the kernel's parameters.
	Arguments hexBytes
	Pointers  []loggedPointer
	// HasTextures is set if the program had any texture or surface object.
	HasTextures bool
	Textures    []loggedTexture

	From, To location
	// Height is the number of rows per slice, and Depth the number of slices. Bytes counts those of all the rows.
	Height, Depth int
	// Pattern holds the 1, 2 or 4 bytes that a memset repeats.
	Pattern hexBytes
}

// A position says where a driver call is in the program.
type position struct {
	// Call rises with each call.
	Call int
	// Launch is the number of earlier launches, as --launches counts them. IsLaunch is set if this call is one too.
	Launch   int
	IsLaunch bool
}

// hexBytes are bytes that JSON has in hexadecimal.
type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

func (e *event) isTask() bool { return e.Kind == "launch" || e.Kind == "copy" || e.Kind == "memset" }

// locations returns the locations in allocations that a task is given: its pointers, or else its source and destination.
func (e *event) locations() (list []location) {
	for _, p := range e.Pointers {
		list = append(list, p.location)
	}
	list = append(list, e.From, e.To)
	return slices.DeleteFunc(list, func(l location) bool { return l.Memory == 0 })
}

// A loggedVariable is a module's variable. File holds its value, unless the module was not loaded before its launch.
type loggedVariable struct {
	Symbol, File string
	Address      uint64
	Bytes        int
}

// A location is an Offset in the allocation numbered Memory, an Offset in the variable of a Module that has a Symbol,
// an Address on the device that is in no allocation, or host memory whose bytes are in File.
type location struct {
	Memory, Offset int
	Module         int
	Symbol         string
	File           string
	Pinned         bool
	Address        uint64
	// Pitch and Slice are the distances between rows and between slices. They are zero if there are no gaps.
	Pitch, Slice int
}

func (l location) onHost() bool { return l.File != "" }

func (l location) hasGaps() bool { return l.Pitch != 0 }

// A loggedPointer is a pointer to device memory, At a byte offset in a launch's arguments.
type loggedPointer struct {
	At int
	location
	// texture is set if the word is the handle of this object, and writesSurface if the kernel may write through that.
	texture       *texture.Object
	writesSurface bool
}

// A processLog is what the recorder wrote in one process: a folder with the events, and the files that they name.
type processLog struct {
	dir    string
	events []event
}

// has reports whether the log has an event of any of the given kinds.
func (l *processLog) has(kinds ...string) bool {
	return slices.ContainsFunc(l.events, func(e event) bool { return slices.Contains(kinds, e.Kind) })
}

// tasks returns the events of the launches, copies and memsets.
func (l *processLog) tasks() (list []*event) {
	for i := range l.events {
		if e := &l.events[i]; e.isTask() {
			list = append(list, e)
		}
	}
	return list
}

// arch returns the architecture of the GPU. The log must have a task.
func (l *processLog) arch() int {
	return l.events[slices.IndexFunc(l.events, func(e event) bool { return e.Kind == "device" })].Arch
}

func (l *processLog) readFile(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(l.dir, name))
}

// readLog reads the log in a folder. A process may die at any point, so a truncated line counts as the end of the log,
// and a missing file as an empty log.
func readLog(dir string) (*processLog, error) {
	l := &processLog{dir: dir}
	text, err := l.readFile("log")
	lines := json.NewDecoder(bytes.NewReader(text))
	for err == nil {
		var e event
		err = lines.Decode(&e)
		if err == nil {
			l.events = append(l.events, e)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrNotExist) {
		return l, nil
	}
	return nil, fmt.Errorf("the recorder's log: %w", err)
}

var (
	errUnfinished = errors.New("the program ended, or the disk filled, before the region was written")
	errNoWork     = errors.New("the region has no launch, copy or memset")

	errSeveralProcesses = errors.New("the region cannot be recorded: several processes use the GPU")
)

// chooseLog returns the log of the only process that did any work in its region. If some processes marked a
// region, those that recorded their whole run are ignored.
func chooseLog(logsDir string) (*processLog, error) {
	entries, err := os.ReadDir(logsDir)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errors.New("the program did not use CUDA, or never reached the region")
	}

	var wholeRuns, marked []*processLog
	for _, entry := range entries {
		switch l, err := readLog(filepath.Join(logsDir, entry.Name())); {
		case err != nil:
			return nil, err
		case len(l.events) == 0:
			return nil, errUnfinished
		case l.events[0].Region == "whole":
			wholeRuns = append(wholeRuns, l)
		default:
			marked = append(marked, l)
		}
	}
	candidates := marked
	if marked == nil {
		candidates = wholeRuns
	}

	// A process that did no work is ignored even if its log is unfinished, since a pool's workers are often killed.
	candidates = slices.DeleteFunc(candidates, func(l *processLog) bool { return !l.has("memory", "module", "refused") })
	switch {
	case len(candidates) > 1:
		return nil, errSeveralProcesses
	case len(candidates) == 0:
		return nil, errNoWork
	}

	return candidates[0], nil
}
