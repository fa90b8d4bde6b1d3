package kubelet

import (
	"context"
	"sync"
)

// power is the node's power supply.
type power struct {
	// running is held, shared, by each pod whose containers run.
	running sync.RWMutex

	mutex   sync.Mutex
	current context.Context
	cut     context.CancelFunc
}

func (p *power) on() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.current, p.cut = context.WithCancel(context.Background())
}

// boot waits until the node is on, and returns a context that ends with that.
func (p *power) boot() context.Context {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.current
}

// Reboot stops all containers and calls whileOff. Pods are then prepared and started
// again, or fail if their restart policy is Never.
func (k *Kubelet) Reboot(whileOff func() error) error {
	p := &k.power
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cut()
	p.running.Lock()
	defer p.running.Unlock()
	p.current, p.cut = context.WithCancel(context.Background())
	return whileOff()
}
