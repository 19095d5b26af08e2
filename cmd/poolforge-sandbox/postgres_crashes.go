package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// downtime is how long a crashed server stays away.
const downtime = 10 * time.Second

// crash takes a server away between the first vCenter call of a kind and its answer, so that a step is surely under way.
type crash struct {
	server, call string
	stop         func()
	start        func(context.Context) error

	struck  atomic.Bool
	stopped chan struct{}
}

func (t *postgresTest) storyWithCrashes(ctx context.Context) error {
	postgres := t.temporal.Postgres
	crashes := []*crash{
		{server: "Temporal", call: "CreateVM_Task", stop: t.killTemporal, start: t.temporal.Start, stopped: make(chan struct{})},
		{server: "PostgreSQL", call: "Destroy_Task", stop: postgres.Crash, start: postgres.Start, stopped: make(chan struct{})},
	}
	t.cluster.VCenter.AfterWrite(func(write string) (dropReply bool) {
		for _, c := range crashes {
			if strings.Contains(write, c.call) && c.struck.CompareAndSwap(false, true) {
				c.stop()
				close(c.stopped)
			}
		}
		return false
	})
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range crashes {
		group.Go(func() error { return t.bringBack(ctx, c) })
	}
	group.Go(func() error {
		if err := t.story(ctx); err != nil {
			return err
		}
		for _, c := range crashes {
			if !c.struck.Load() {
				return fmt.Errorf("%s never crashed, because vCenter saw no %s", c.server, c.call)
			}
		}
		return nil
	})
	return group.Wait()
}

func (t *postgresTest) killTemporal() {
	t.firstCrash = time.Now()
	t.temporal.Stop()
}

func (t *postgresTest) bringBack(ctx context.Context, c *crash) error {
	select {
	case <-c.stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	t.say("          ✗ %s has crashed during a %s", c.server, c.call)
	time.Sleep(downtime)
	if err := c.start(ctx); err != nil {
		return fmt.Errorf("start %s again: %w", c.server, err)
	}
	t.say("          %s is back", c.server)
	return nil
}
