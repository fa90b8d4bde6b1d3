package devcluster

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a program's processes have used since they last started.
type Usage struct {
	CPU time.Duration
	// PeakMiB is the greatest resident size of any of them, with the program's own pages.
	PeakMiB float64
}

// Usage returns that of each program, and as "stand-ins" that of this process, which has the kubelets.
func (c *Cluster) Usage() (map[string]Usage, error) {
	c.processes.Lock()
	defer c.processes.Unlock()
	programs := map[int]string{os.Getpid(): "stand-ins"}
	for _, p := range c.processes.byName {
		programs[p.running.Load().Pid] = filepath.Base(p.path)
	}
	all := map[string]Usage{}
	for pid, program := range programs {
		running, err := procfs.NewProc(pid)
		if err != nil {
			return nil, err
		}
		stat, statErr := running.Stat()
		status, statusErr := running.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return nil, err
		}
		all[program] = Usage{
			CPU:     all[program].CPU + time.Duration(stat.CPUTime()*float64(time.Second)),
			PeakMiB: max(all[program].PeakMiB, float64(status.VmHWM)/(1<<20)),
		}
	}
	return all, nil
}
