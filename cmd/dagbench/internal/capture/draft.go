package capture

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/recording"
)

// A source is a log, with all that has been worked out from it. Drafts are made from it, and made again if a replay
// shows that two allocations must share a buffer, or that more pointers must be relocated.
type source struct {
	log     *processLog
	history *memoryHistory
	step    *step
	modules []module
	// handles are the conditional handles, in the order of their condition words.
	handles []uint64
	// helpers returns the module of helpers.cu.
	helpers func() (module, error)
	// declared remembers the types of the kernels' parameters.
	declared map[*cubin.Kernel][]kernels.Declared
	// guesses are the pointers that may belong to the allocation below the one that they have been given to.
	guesses []guess
	// notes are those that every draft starts with.
	notes []string
	// searchReplays counts the replays that have tested whether words are numbers.
	searchReplays int
}

// newSource reads a log. The step is nil unless the log's region is an iteration of one.
func newSource(ctx context.Context, log *processLog, step *step, t *tools) (s *source, err error) {
	s = &source{log: log, step: step, handles: log.handles(), declared: map[*cubin.Kernel][]kernels.Declared{}}
	s.helpers = sync.OnceValues(func() (module, error) { return compileHelpers(t.Toolkit, log.arch()) })
	if err := s.readModules(ctx, t); err != nil {
		return nil, err
	}
	if err := s.resolveTextures(); err != nil {
		return nil, err
	}
	s.history, err = readHistory(log)
	if err != nil {
		return nil, err
	}
	return s, s.settleEnds()
}

// firstDraft returns the draft that rests on all that is known without a replay.
func (s *source) firstDraft() (*draft, error) {
	d, err := s.newDraft()
	if err != nil {
		return nil, err
	}
	isOutdated := d.relocate(likelyPointers)
	if !slices.ContainsFunc(d.Buffers, func(b recording.Buffer) bool { return !b.Final.IsZero() }) {
		kept, err := d.keepFreedResults()
		if err != nil {
			return nil, err
		}
		isOutdated = isOutdated || kept
	}
	if isOutdated {
		err = d.remake()
	}
	return d, err
}

// A draft is a recording that is being made, together with the facts that are needed only to make it.
type draft struct {
	*recording.Recording
	source
	// bufferOf gives the buffer of each cluster that has one. Those buffers come first, and programAddresses holds the
	// addresses that each of them had in the program.
	bufferOf         map[*cluster]int
	programAddresses []addressRange
	// tensorNumbers gives the number of each tensor in the recording, counted from 1.
	tensorNumbers map[*allocation]int
	bufferNames   nameSet
	order         *streamOrder
	// eventOf gives the event of each task. taskOf gives the task of each event that has become just one, of its own kind.
	eventOf []*event
	taskOf  map[*event]int
	// changes is nil unless the region is a step. The other two have the lines of its report.
	changes                        *changes
	parameterChanges, otherChanges []string
	// isMoved holds the buffers that are other memory in other iterations.
	isMoved map[int]bool
	// uploads gives the host buffer of each upload.
	uploads map[*event]int
	// conditions is the buffer of condition words. choices gives the buffer of each conditional node that has one of its
	// own, by the node's stream. openLoops holds the loops around the next task.
	conditions recording.Place
	choices    map[stream]recording.Place
	openLoops  []recording.Loop
	// unobservable holds the kernels that can access memory in ways that the observer does not see.
	unobservable map[kernelID]bool
	// hasDeviceVariables holds the modules that have __device__ variables, by index.
	hasDeviceVariables map[int]bool
	// overruns holds the buffers whose ends the kernels were observed to go past.
	overruns map[int]overrun
	// marginsOf holds the margins that the buffers were given for the overruns of an earlier draft.
	marginsOf map[int]margins
	// proved is nil until the draft's proof is first needed.
	proved *recording.Proof
}

// proof returns the draft's proof, which is made only once. The tasks must all have been added.
func (d *draft) proof() *recording.Proof {
	if d.proved == nil {
		d.proved = d.Prove()
	}
	return d.proved
}

// A kernelID identifies a kernel by its module's index and its symbol.
type kernelID struct {
	module int
	symbol string
}

// newDraft makes a draft. No accesses have been observed yet, so every launch is marked Unseen.
func (s *source) newDraft() (*draft, error) {
	d := &draft{
		Recording:          &recording.Recording{Version: recording.Version, Arch: s.log.arch(), Notes: slices.Clone(s.notes)},
		source:             *s,
		bufferOf:           map[*cluster]int{},
		tensorNumbers:      map[*allocation]int{},
		bufferNames:        nameSet{},
		order:              newStreamOrder(),
		taskOf:             map[*event]int{},
		uploads:            map[*event]int{},
		isMoved:            map[int]bool{},
		choices:            map[stream]recording.Place{},
		unobservable:       map[kernelID]bool{},
		hasDeviceVariables: map[int]bool{},
		marginsOf:          map[int]margins{},
	}
	first := s.firstArguments()
	d.addDeviceBuffers(first)
	for _, m := range s.modules {
		d.addModule(m)
	}
	d.addConditions()
	if err := d.addInitialPointers(); err != nil {
		return nil, err
	}
	if err := d.loadInitialArrays(); err != nil {
		return nil, err
	}
	for i := range s.log.events {
		if err := d.addEvent(&s.log.events[i]); err != nil {
			return nil, err
		}
	}
	switch {
	case len(d.Tasks) == 0:
		return nil, errNoWork
	case len(d.Tasks) > recording.MaxTasks:
		return nil, refuseFrom(d.eventOf[recording.MaxTasks], "it is over the limit of %d tasks", recording.MaxTasks)
	}
	d.addLinks()
	d.ignoreFreedMemory()
	d.describeTensors(first)
	d.applyLimits()
	if d.step != nil {
		d.applyChanges()
	}
	return d, nil
}

// remake replaces the draft by a new one, once what is known about its source has changed.
func (d *draft) remake() error {
	next, err := d.newDraft()
	if err == nil {
		*d = *next
	}
	return err
}

func (d *draft) addEvent(e *event) error {
	switch e.Kind {
	case "launch":
		return d.addWithArrays(e, d.addLaunch)
	case "copy":
		return d.addWithArrays(e, d.addCopy)
	case "memset":
		return d.addMemset(e)
	case "assign":
		d.assignCondition(e)
	case "enter":
		return d.enterBody(e)
	case "leave":
		d.leaveBody()
	case "record":
		d.order.recordMarker(*e.Stream, e.Marker)
	case "wait":
		d.order.waitForMarker(*e.Stream, e.Marker)
	case "sync":
		d.addHostWait(e.Stream, e.Marker)
	case "missed":
		d.note("the recorder missed some of PyTorch's tensors, so each segment of its cache counts as one allocation")
	case "callback":
		d.note("a replay does not call the program's host callbacks; whatever they computed is fixed as recorded")
	case "dropped":
		d.note("a copy to the host is left out, because it reads memory that the program did not allocate, " +
			"or a variable before any kernel of its module has run in the region")
	}
	return nil
}

// note adds a note to the recording, unless it has the same note already.
func (d *draft) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}

func (d *draft) addModule(m module) {
	index := len(d.Modules)
	m.Variables = slices.Clone(m.Variables)
	d.Modules = append(d.Modules, m.Module)
	d.hasDeviceVariables[index] = slices.ContainsFunc(m.image.Variables, func(v cubin.Variable) bool { return !v.Constant })
	for _, k := range m.image.Kernels {
		d.unobservable[kernelID{index, k.Symbol}] = k.BulkCopies || m.image.Launches
	}
}

// addHostWait adds a wait as streamOrder.hostWait describes it, unless there was nothing left to wait for.
func (d *draft) addHostWait(s *stream, marker uint64) {
	if d.order.hostWait(s, marker) {
		d.HostWaits = append(d.HostWaits, len(d.Tasks))
	}
}

// issue adds a task on an event's stream, and returns its index, which it also appends to its name.
func (d *draft) issue(e *event, t recording.Task) int {
	index := len(d.Tasks)
	t.Name = fmt.Sprint(t.Name, "-", index)
	t.Stream, t.After = d.order.issue(*e.Stream)
	d.Tasks = append(d.Tasks, t)
	d.eventOf = append(d.eventOf, e)
	if e.Stream.Kind == kindHost {
		d.order.hostWait(e.Stream, 0)
	}
	return index
}

func (d *draft) addLaunch(e *event) error {
	module := e.Module - 1
	name := kernels.ShortName(e.Symbol)
	l := &recording.Launch{
		Module:          module,
		Symbol:          e.Symbol,
		Grid:            e.Grid,
		Block:           e.Block,
		Cluster:         e.Cluster,
		Shared:          e.Shared,
		Cooperative:     e.Cooperative,
		Arguments:       e.Arguments,
		Unseen:          true,
		WritesVariables: d.hasDeviceVariables[module],
	}
	for i, r := range d.history.referents[e] {
		l.Pointers = append(l.Pointers, recording.Pointer{
			At: e.Pointers[i].At, Place: d.place(r, 0), Dangling: r.allocation() == nil, Texture: e.Pointers[i].texture,
		})
	}
	d.taskOf[e] = d.issue(e, recording.Task{Name: name, Launch: l})
	return nil
}
