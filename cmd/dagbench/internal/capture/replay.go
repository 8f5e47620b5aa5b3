package capture

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/recording"
)

// Variable is the name of an environment variable. If it is set, the process serves replays on the GPU with that index,
// and must only call Replay. Replays run in a child process because a wrong order may cause a GPU fault, after which a
// process cannot use the GPU again.
const Variable = "DAGBENCH_REPLAY"

// doneDescriptor is the file descriptor on which the child reports that it has carried out a request.
const doneDescriptor = 3

// A replayRequest tells the child process what to replay.
type replayRequest struct {
	Schedule  schedule
	Placement placement
	// Repeat is set if more replays should follow the first, to show how the results vary.
	Repeat bool
	// RecordingDir holds the recording.
	RecordingDir string
	// OutDir holds footprintsFile and programStartsFile. It receives addressesFile, and the folders of a resultWriter.
	OutDir string
}

// footprintsFile holds the recording's footprints, which saves each replay the time to prove them.
const footprintsFile = "footprints"

// These files hold the address that each buffer had in the program and in the replay, as 64-bit words.
const (
	programStartsFile = "program-addresses"
	addressesFile     = "addresses"
)

// Replay carries out the requests of a replayer, until they end or one fails. The process must then exit.
func Replay() error {
	index, err := strconv.Atoi(os.Getenv(Variable))
	if err != nil {
		return err
	}
	device, err := cuda.Open(index)
	if err != nil {
		return err
	}
	toolkit, err := cuda.FindToolkitFor(device.Arch, device.Driver)
	if err != nil {
		return err
	}

	requests := json.NewDecoder(os.Stdin)
	done := os.NewFile(doneDescriptor, "done")
	for requests.More() {
		var request replayRequest
		if err := requests.Decode(&request); err != nil {
			return err
		}
		s := &session{device: device, toolkit: toolkit}
		if err := device.Do(func() error { return s.serve(request) }); err != nil {
			return err
		}
		if _, err := done.Write([]byte{0}); err != nil {
			return err
		}
		debug.FreeOSMemory()
	}
	return nil
}

// A session holds what the replays of one request share.
type session struct {
	device  *cuda.Device
	toolkit *cuda.Toolkit
	draft   *recording.Draft
	// graph has the tasks in the requested order.
	graph       *dag.Graph
	memory      *store.Store
	executables []backends.Executable
}

// serve carries out a request. It frees nothing after an error, since the GPU may then be unusable.
func (s *session) serve(request replayRequest) (err error) {
	s.draft, err = recording.OpenDraft(request.RecordingDir, filepath.Join(request.OutDir, footprintsFile))
	if err != nil {
		return err
	}
	s.graph, err = request.Schedule.graph(s.draft.Proof)
	if err != nil {
		return err
	}
	programStarts, err := os.ReadFile(filepath.Join(request.OutDir, programStartsFile))
	if err != nil {
		return err
	}
	scope := s.device.NewScope()
	s.memory, err = request.Placement.allocate(scope, s.graph, dag.View[uint64](programStarts))
	if err != nil {
		return err
	}
	if err := s.replay(request); err != nil {
		return err
	}
	for _, x := range s.executables {
		err = cmp.Or(err, x.Close())
	}
	return cmp.Or(err, scope.Close(), s.draft.Close())
}

// replay makes the requested replays, and writes the files that replayRequest.OutDir describes.
func (s *session) replay(request replayRequest) error {
	serial, err := s.prepare(s.graph, "streams:mode=serial,pdl=false")
	if err != nil {
		return err
	}
	if err := s.run(serial); err != nil {
		return err
	}
	results := newResultWriter(request.OutDir, s.draft.Recording)
	if err := results.save(s.memory); err != nil {
		return err
	}
	if request.Repeat {
		if err := s.repeat(serial, results); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(request.OutDir, addressesFile), cuda.Bytes(s.memory.Addresses), 0o600)
}

// prepare makes an executable of a graph that has the session's buffers, on the backend with that spec.
func (s *session) prepare(g *dag.Graph, spec string) (backends.Executable, error) {
	backend, err := dagbench.NewBackend(spec)
	if err != nil {
		return nil, err
	}
	x, err := backends.Prepare(backend, g, backends.Target{Device: s.device, Toolkit: s.toolkit, Memory: s.memory.Memory})
	s.executables = append(s.executables, x)
	return x, err
}

// initial returns what a buffer holds before a replay. It avoids a copy where the draft has those bytes.
func (s *session) initial(id dag.BufferID) []byte {
	if recorded := s.draft.Buffers; int(id) < len(recorded) && recorded[id].Poisoned.IsZero() && !recorded[id].Initial.IsZero() {
		return recorded[id].Initial.Bytes
	}
	return reference.CheckedInitial(s.graph, id, 0)
}

// run resets the buffers and the modules' variables, and runs x once.
func (s *session) run(x backends.Executable) error {
	for id := range dag.BufferID(len(s.graph.Buffers())) {
		if err := s.memory.Write(id, s.initial(id)); err != nil {
			return err
		}
	}
	if c, ok := x.(backends.Claimer); ok {
		if err := c.Claim(); err != nil {
			return err
		}
	}
	if err := x.Submit(); err != nil {
		return err
	}
	return x.Wait()
}
