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
	"sync"
	"syscall"
)

type process struct {
	path string
	args []string
	kill context.CancelFunc
	done chan struct{}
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
	defer log.Close()

	ctx, kill := context.WithCancel(c.alive)
	p := &process{path: path, args: args, kill: kill, done: make(chan struct{})}
	command := exec.CommandContext(ctx, path, args...)
	command.Stdout, command.Stderr = log, log
	command.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	// The group keeps a terminal's interrupt from reaching the process first,
	// and the signal ends it even if we are killed.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	started := make(chan error)
	c.background.Go(func() {
		defer close(p.done)
		// Pdeathsig fires when the starting thread ends, so that thread stays.
		runtime.LockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			err = command.Wait()
			if ctx.Err() == nil {
				c.fail(errors.Join(fmt.Errorf("%s exited; see %s", name, logPath), err))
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

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; run `make build tools` first", err)
	}
	return err
}

// Kill sends SIGKILL to the process with the log of that name, such as
// "allocator" or "node-0". It returns a function that starts it again.
func (c *Cluster) Kill(name string) (restart func() error) {
	c.processes.Lock()
	p := c.processes.byName[name]
	c.processes.Unlock()
	p.kill()
	<-p.done
	return func() error { return c.run(name, p.path, p.args...) }
}
