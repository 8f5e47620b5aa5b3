package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

var errInterrupted = errors.New("interrupted")

// interruptible gives a command the chance to finish in order after Ctrl-C, a hang-up or SIGTERM.
// A further Ctrl-C ends it at once. The other two do not, since shells and supervisors send them twice.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	endings := []os.Signal{syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, releaseEndings := signal.NotifyContext(ctx, endings...)
	ctx, releaseCtrlC := signal.NotifyContext(ctx, os.Interrupt)
	context.AfterFunc(ctx, releaseCtrlC)
	return ctx, releaseEndings
}

// closableStderr is standard error under another number. Go ends a program that writes to a
// broken pipe on descriptor 2, and a message that nobody reads is no reason to lose the results.
func closableStderr() *os.File {
	fd, err := unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.Stderr
	}
	return os.NewFile(uintptr(fd), os.Stderr.Name())
}
