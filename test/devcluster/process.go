package devcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const restartDelay = 200 * time.Millisecond

var (
	programs = []string{"webhook", "allocator", "kubelet-plugin"}
	// bugExitCodes are those of a panic and of the race detector.
	bugExitCodes = []int{2, 66}
)

type process struct {
	path    string
	args    []string
	kill    context.CancelFunc
	done    chan struct{}
	running atomic.Pointer[os.Process]
}

type processTable struct {
	sync.Mutex
	byName map[string]*process
}

// run starts a process that lives as long as the cluster. If it exits by itself,
// the cluster fails.
func (c *Cluster) run(name, path string, args ...string) error {
	c.processes.Lock()
	defer c.processes.Unlock()
	mode := os.O_APPEND
	if c.processes.byName[name] == nil {
		mode |= os.O_TRUNC
	}
	logPath := filepath.Join(c.LogDir(), name+".log")
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|mode, 0o600)
	if err != nil {
		return err
	}

	ctx, kill := context.WithCancel(c.alive)
	p := &process{path: path, args: args, kill: kill, done: make(chan struct{})}
	started := make(chan error)
	c.background.Go(func() {
		defer close(p.done)
		defer log.Close()
		// Pdeathsig fires when the starting thread ends, so that thread stays.
		runtime.LockOSThread()
		command, err := p.start(ctx, log)
		started <- err
		for err == nil {
			if err = command.Wait(); ctx.Err() != nil {
				return
			}
			if c.options.Resilient && slices.Contains(programs, filepath.Base(path)) && !slices.Contains(bugExitCodes, command.ProcessState.ExitCode()) {
				time.Sleep(restartDelay)
				command, err = p.start(ctx, log)
			} else {
				err = errors.Join(fmt.Errorf("%s exited; see %s", name, logPath), err)
			}
			if err != nil && ctx.Err() == nil {
				c.fail(err)
			}
		}
	})
	if err := <-started; err != nil {
		return explainMissing(fmt.Errorf("start %s: %w", name, err))
	}
	if c.processes.byName == nil {
		c.processes.byName = map[string]*process{}
	}
	c.processes.byName[name] = p
	return nil
}

func (p *process) start(ctx context.Context, log *os.File) (*exec.Cmd, error) {
	command := exec.CommandContext(ctx, p.path, p.args...)
	command.Stdout, command.Stderr = log, log
	command.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	// The group keeps a terminal's interrupt from reaching the process first,
	// and the signal ends it even if we are killed.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	err := command.Start()
	if err == nil {
		p.running.Store(command.Process)
	}
	return command, err
}

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; run `make build tools` first", err)
	}
	return err
}

// Kill sends SIGKILL to the process with the log of that name, such as "allocator"
// or "node-0". It returns a function that starts it again, with any more arguments.
func (c *Cluster) Kill(name string) (restart func(more ...string) error) {
	p := c.process(name)
	p.kill()
	<-p.done
	return func(more ...string) error { return c.run(name, p.path, slices.Concat(p.args, more)...) }
}

// Pause stops a process in its tracks, until resume is called.
func (c *Cluster) Pause(name string) (resume func()) {
	// One that has exited meanwhile needs neither signal.
	running := c.process(name).running.Load()
	_ = running.Signal(syscall.SIGSTOP)
	return func() { _ = running.Signal(syscall.SIGCONT) }
}

func (c *Cluster) process(name string) *process {
	c.processes.Lock()
	defer c.processes.Unlock()
	return c.processes.byName[name]
}
