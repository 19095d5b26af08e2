package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// draw writes the tables. It leaves out the namespace unless there can be several, and the links unless there are any.
func (o overview) draw(table io.Writer, namespaces, links bool) {
	line := func(namespace, link string, cells ...string) {
		if namespaces {
			cells = append([]string{namespace}, cells...)
		}
		// The link comes before the message, whose length has no bound.
		if links {
			cells = slices.Insert(cells, len(cells)-1, link)
		}
		row(table, cells...)
	}
	if len(o.Pools) > 0 {
		line("NAMESPACE", "WEB UI", "POOL", "READY", "MACHINES", "WAITING", "VMS", "REASON", "MESSAGE")
	}
	for _, p := range o.Pools {
		line(p.Namespace, p.Link, p.Name, string(p.Ready), fmt.Sprint(p.Machines), fmt.Sprint(p.Waiting), strconv.Itoa(p.VMs), p.Reason, p.Message)
	}
	if len(o.VMs) == 0 {
		return
	}
	if len(o.Pools) > 0 {
		row(table)
	}
	line("NAMESPACE", "WEB UI", "VM", "POOL", "PHASE", "AGE", "AGENT", "MACHINE", "STEP", "LAST ERROR")
	for _, vm := range o.VMs {
		age := duration.HumanDuration(time.Since(vm.CreatedAt))
		line(vm.Namespace, vm.Link, vm.Name, vm.Pool, string(vm.Phase), age, vm.Agent, vm.Machine, vm.Step, vm.LastError)
	}
}
