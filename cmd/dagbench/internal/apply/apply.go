// Package apply implements `dagbench apply`. It runs an unmodified program, and gives each CUDA graph that the program
// instantiates a second form with fewer edges, which is launched in its place if it is faster. docs/apply.md describes
// it for users.
//
// Start at [Program.Run]. The C++ library in rewriter/ stands between the program and the driver (library.go). It
// sends the messages of protocol.go to server.go, and process.go answers them and runs each graph's trial. A rewrite
// is made in these steps, which plan.go puts together:
//
//  1. code.go reads the kernels' code, and addresses.go finds the memory that each node is given.
//  2. analysis.go has package recording prove the nodes' footprints, and barriers.go finds the nodes that have none.
//     libraries.go says what is assumed about kernels without PTX, and operands.go what those only read.
//  3. temporaries.go chooses the tensors that get memory of their own, and arenas.go finds that memory.
//  4. Package deps puts the roots in lanes, and overlap.go adds dependent launch.
package apply

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/cuda"
)

// A Program is a program to run.
type Program struct {
	// Command is the program and its arguments.
	Command []string
	// MaxBytes limits the device memory that each of its processes gets for temporaries.
	MaxBytes int

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs the program, and returns what became of its graphs and its exit status as a shell would report it. If the
// rewriter cannot be set up, the program runs without it, and the report says why. An error means that it did not run.
func (p Program) Run(ctx context.Context) (_ *Report, status int, err error) {
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Stdin = p.Stdin
	cmd.Stdout = p.Stdout
	cmd.Stderr = p.Stderr

	// A signal that comes before the program has started waits for it, so that the folder is still removed.
	signals := catchSignals()
	defer signal.Stop(signals)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var s *server
	dir, setupErr := newPrivateFolder()
	if setupErr == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		s, setupErr = p.startServer(ctx, dir)
	}
	if setupErr != nil {
		status, err = run(cmd, signals)
		return &Report{Graphs: []Result{}, Failure: setupErr.Error()}, status, err
	}

	cmd.Env = append(os.Environ(), libraryPath(dir))
	status, err = run(cmd, signals)
	return s.report(), status, err
}

// startServer puts the rewriter and its socket in a folder, and serves that until the context ends.
func (p Program) startServer(ctx context.Context, dir string) (*server, error) {
	driver, err := findDriver()
	if err != nil {
		return nil, err
	}
	toolkit, err := cuda.FindToolkit()
	if err != nil {
		return nil, err
	}
	tools, err := inject.NewTools(toolkit, filepath.Join(dir, "tools"), librarySource)
	if err != nil {
		return nil, err
	}
	if err := installRewriter(ctx, tools, driver, dir); err != nil {
		return nil, err
	}
	listener, err := inject.Listen(filepath.Join(dir, "socket"))
	if err != nil {
		return nil, fmt.Errorf("%w; a shorter TMPDIR may help", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s := newServer(tools, p.MaxBytes)
	go s.serve(ctx, listener)
	return s, nil
}
