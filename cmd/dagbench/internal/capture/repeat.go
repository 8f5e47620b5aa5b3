package capture

import (
	"bytes"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file passes the results of replays from the child process to its parent. One child may make many replays, which
// shows how the results vary at little more cost than one.

// A resultWriter saves the results of each replay in a folder that is named by the replay's number, from 0. That holds
// one file per buffer that may be written or is a result, named by its index. After the first replay, a buffer has a
// file only if it differs from the first replay's. An empty file stands for the program's own result, so that the parent
// need not hold a second copy of that.
type resultWriter struct {
	dir     string
	buffers []dag.BufferID
	// expected holds the program's results.
	expected dag.Memory
	replays  int
	// firstHashes holds the hash of each buffer in the first replay.
	firstHashes map[dag.BufferID]uint64
	seed        maphash.Seed
	// savedBytes is the size of the files after the first replay's.
	savedBytes int
	// contents is the memory that each buffer is read into.
	contents []byte
}

func newResultWriter(dir string, r *recording.Recording) *resultWriter {
	w := &resultWriter{dir: dir, firstHashes: map[dag.BufferID]uint64{}, seed: maphash.MakeSeed()}
	for id, written := range r.Written() {
		w.expected = append(w.expected, r.Buffers[id].Final.Bytes)
		if written || !r.Buffers[id].Final.IsZero() {
			w.buffers = append(w.buffers, dag.BufferID(id))
		}
	}
	return w
}

func (w *resultWriter) save(memory *store.Store) error {
	dir := filepath.Join(w.dir, strconv.Itoa(w.replays))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, id := range w.buffers {
		data, err := memory.ReadInto(w.contents, id)
		if err != nil {
			return err
		}
		w.contents = data
		if bytes.Equal(data, w.expected[id]) {
			data = nil
		}
		switch hash := maphash.Bytes(w.seed, data); {
		case w.replays == 0:
			w.firstHashes[id] = hash
		case hash == w.firstHashes[id]:
			continue
		default:
			w.savedBytes += len(data)
		}
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(int(id))), data, 0o600); err != nil {
			return err
		}
	}
	w.replays++
	return nil
}

// readResults returns what a resultWriter has saved for some buffers, with nil for a buffer that has no file.
func readResults(dir string, buffers []recording.Buffer) (replays []dag.Memory, err error) {
	for {
		replayDir := filepath.Join(dir, strconv.Itoa(len(replays)))
		_, err := os.Stat(replayDir)
		if os.IsNotExist(err) && len(replays) > 0 {
			return replays, nil
		}
		if err != nil {
			return nil, err
		}

		memory := make(dag.Memory, len(buffers))
		if len(replays) > 0 {
			memory = slices.Clone(replays[0])
		}
		for id := range memory {
			switch data, err := os.ReadFile(filepath.Join(replayDir, strconv.Itoa(id))); {
			case os.IsNotExist(err):
			case err != nil:
				return nil, err
			case len(data) == 0:
				memory[id] = buffers[id].Final.Bytes
			default:
				memory[id] = data
			}
		}
		replays = append(replays, memory)
	}
}

// repeat follows a first replay with more, until there are enough or they have taken too much time or space. If the
// program lets any tasks run concurrently, every other replay does so too, since that reorders their atomic additions.
func (s *session) repeat(serial backends.Executable, results *resultWriter) error {
	const (
		minReplays, maxReplays = 4, 32
		maxTime                = 2 * time.Second
		maxSavedBytes          = 1 << 30
	)
	b, err := s.draft.Builder(recording.Recorded)
	if err != nil {
		return err
	}
	g, err := b.Build()
	if err != nil {
		return err
	}
	executables := []backends.Executable{serial}
	if len(g.Levels()) < g.Len() {
		concurrent, err := s.prepare(g, "streams:mode=parallel,pdl=false")
		if err != nil {
			return err
		}
		executables = append(executables, concurrent)
	}

	start := time.Now()
	for results.replays < maxReplays {
		overBudget := time.Since(start) > maxTime || results.savedBytes > maxSavedBytes
		if overBudget && results.replays >= minReplays {
			break
		}
		if err := s.run(executables[results.replays%len(executables)]); err != nil {
			return err
		}
		if err := results.save(s.memory); err != nil {
			return err
		}
	}
	return nil
}
