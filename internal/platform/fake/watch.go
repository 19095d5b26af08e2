package fake

import (
	"context"
	"reflect"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
)

// watchPoll is how often a watch looks at the VMs. It has to look, because tests change them directly.
const watchPoll = 100 * time.Millisecond

// Edit runs a change to the cloud's fields or VMs under its lock, which keeps it from racing with a running Watch.
// The change must call no method of the cloud.
func (c *Cloud) Edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Watch counts as one call. It asks Before ahead of each look, so that an outage ends it.
func (p poolView) Watch(ctx context.Context, changed func(id string, vm *platform.Summary)) error {
	c := p.cloud
	if err := c.admitWatch(ctx); err != nil {
		return err
	}
	c.Edit(func() { c.calls = append(c.calls, Call{Method: "Watch"}) })
	var reported summaries
	for {
		current := c.summaries()
		current.reportSince(reported, changed)
		reported = current
		select {
		case <-ctx.Done():
		case <-time.After(watchPoll):
		}
		if err := c.admitWatch(ctx); err != nil {
			return err
		}
	}
}

func (c *Cloud) admitWatch(ctx context.Context) error {
	c.mu.Lock()
	before := c.Before
	c.mu.Unlock()
	if ctx.Err() != nil || before == nil {
		return ctx.Err()
	}
	return before(Call{Method: "Watch"})
}

// summaries are the VMs at one time, by ID.
type summaries map[string]platform.Summary

func (c *Cloud) summaries() summaries {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishCreates()
	current := summaries{}
	for _, vm := range c.vms {
		current[vm.ID] = vm.summary()
	}
	return current
}

func (s summaries) reportSince(earlier summaries, changed func(id string, vm *platform.Summary)) {
	for id := range earlier {
		_, exists := s[id]
		if !exists {
			changed(id, nil)
		}
	}
	for id, vm := range s {
		if !reflect.DeepEqual(vm, earlier[id]) {
			changed(id, &vm)
		}
	}
}
