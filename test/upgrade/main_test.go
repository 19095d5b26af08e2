// Package upgrade runs pools on the released commit, swaps the binary and the CRDs, and checks that the working tree
// carries on. It judges by vCenter, by conditions and by Temporal, so it knows no field that the release lacks.
package upgrade

import (
	"context"
	"flag"
	"log"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/released"
	"github.com/poolforge/poolforge/test/rig"
)

// oftenSurvey makes a worker notice a change in vCenter within seconds.
const oftenSurvey = "--vsphere-check-interval=2s"

// enabled keeps these tests out of `make test`. A build tag would also hide them from the compiler and the linters.
var enabled = flag.Bool("upgrade", false, "run the upgrade tests, as `make upgrade` does")

var oldTree, newTree released.Tree

func TestMain(m *testing.M) {
	flag.Parse()
	if *enabled {
		if err := prepareTrees(); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func prepareTrees() error {
	root, err := sandbox.Root()
	if err != nil {
		return err
	}
	newTree = released.Tree{Dir: root}
	oldTree, err = released.Build(context.Background(), root)
	return err
}

// installation is a hub that is about to be upgraded. Each test has its own, because CRDs belong to the whole hub.
type installation struct {
	t        *testing.T
	hub      *sandbox.Hub
	clusters []cluster
}

// install starts a hub with the released CRDs.
func install(t *testing.T) *installation {
	t.Helper()
	if !*enabled {
		t.Skip("run it with `make upgrade`")
	}
	t.Parallel()
	hub, err := rig.StartHub(t.Context(), sandbox.HubOptions{
		NoProductCRDs: true,
		Temporal:      sandbox.TemporalOptions{Headless: true, SearchAttributes: true},
	})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	require.NoError(t, hub.ApplyCRDs(oldTree.CRDDir()))
	// As a cleanup, this also names the cause when a stuck workflow has made the test give up.
	t.Cleanup(func() { assertEveryWorkflowReplayed(t, hub.Temporal) })
	return &installation{t: t, hub: hub}
}

// addCluster adds a hosted cluster, with a vCenter of its own and the released binary running.
func (i *installation) addCluster() cluster {
	i.t.Helper()
	c := cluster{rig.On(i.t, i.hub, sandbox.ClusterOptions{})}
	c.StartLenient(oldTree.Binary, oftenSurvey)
	i.clusters = append(i.clusters, c)
	return c
}

// stopOld ends the released binary. What it has stored does not change until startNew.
func (i *installation) stopOld() {
	i.t.Helper()
	for _, c := range i.clusters {
		c.StopLenient()
	}
}

// startNew applies the working tree's CRDs, and starts its binary in the strict sandbox.
func (i *installation) startNew() {
	i.t.Helper()
	require.NoError(i.t, i.hub.ApplyCRDs(newTree.CRDDir()))
	for _, c := range i.clusters {
		c.Start(oftenSurvey)
	}
}
