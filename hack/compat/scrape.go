package main

import (
	"context"
	"fmt"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
)

// patience only ends a run that has failed.
const patience = 2 * time.Minute

// strictness says whether the sandbox waives the checks that the first release cannot pass.
type strictness int

const (
	strict strictness = iota
	lenient
)

// scrape lets a binary make one node, because many series exist only once there is a pool, and then reads its metrics.
func scrape(ctx context.Context, hub *sandbox.Hub, binary string, mode strictness) (sandbox.Metrics, error) {
	vcenter, err := hub.StartVCenter(ctx)
	if err != nil {
		return "", err
	}
	cluster, err := hub.NewCluster(ctx, vcenter, sandbox.ClusterOptions{})
	if err != nil {
		return "", err
	}
	options := cluster.ProductOptions()
	options.Binary = binary
	product, err := hub.NewProduct(options)
	if err != nil {
		return "", err
	}
	defer product.Kill()
	if mode == lenient {
		vcenter.AllowUnversionedRequests(true)
		product.Temporal.AllowHealthCheck()
	}
	if err := product.Start(ctx); err != nil {
		return "", err
	}
	if err := makeNode(ctx, cluster); err != nil {
		return "", fmt.Errorf("%s made no node: %w\n%s", binary, err, product.Logs())
	}
	return product.Metrics(ctx)
}

func makeNode(ctx context.Context, cluster *sandbox.Cluster) error {
	if err := cluster.Hub.Client.Create(ctx, cluster.NewPool()); err != nil {
		return err
	}
	if err := cluster.Scale(ctx, 1); err != nil {
		return err
	}
	return cluster.Await(ctx, patience, sandbox.Settled(1, 0))
}
