package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

const (
	recipeNamespace  = "poolforge"
	recipeServerName = "localhost"
)

// portVariables are the ports of deploy/temporal/server.yaml. The first is the one for clients.
var portVariables = []string{
	"FRONTEND_PORT", "HISTORY_PORT", "MATCHING_PORT", "WORKER_PORT", "METRICS_PORT",
	"FRONTEND_MEMBERSHIP_PORT", "HISTORY_MEMBERSHIP_PORT", "MATCHING_MEMBERSHIP_PORT", "WORKER_MEMBERSHIP_PORT",
}

// startOnPostgres follows docs/temporal.md up to the chart.
func startOnPostgres(ctx context.Context, options TemporalOptions) (*Temporal, error) {
	if _, err := postgresTool("temporal-server"); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "poolforge-temporal-")
	if err != nil {
		return nil, err
	}
	t := &Temporal{dir: dir, namespace: recipeNamespace, program: "bash"}
	err = t.prepareRecipe(ctx)
	if err == nil {
		err = t.startRecipe(ctx, options)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// prepareRecipe does all that comes before the server's first start.
func (t *Temporal) prepareRecipe(ctx context.Context) error {
	page, err := readRecipe(t.dir)
	if err != nil {
		return err
	}
	ports, err := wire.FreePorts(len(portVariables))
	if err != nil {
		return err
	}
	t.Address = wire.Loopback(ports[0])
	t.Postgres, err = startPostgres(ctx)
	if err != nil {
		return err
	}
	certs := filepath.Join(t.dir, "certs")
	settings := append(t.Postgres.env(),
		// The password passes through SQL, YAML and a URL, and must stay text in each.
		"SQL_PASSWORD="+rand.Text()+`'"\$#:@/%+`,
		"SERVER_NAME="+recipeServerName, "SERVER_IP=127.0.0.1", "CERTS="+certs, "BACKUP="+filepath.Join(t.dir, "backup"))
	for i, name := range portVariables {
		settings = append(settings, name+"="+strconv.Itoa(ports[i]))
	}
	t.recipe = page.with(settings...)
	if err := t.recipe.run(ctx, stepDatabases, stepSchema, stepCertificates); err != nil {
		return err
	}
	t.tls, err = adminTLS(certs)
	if err != nil {
		return err
	}
	t.env = t.recipe.with("PGUSER=", "PGPASSWORD=").env
	t.args, err = t.recipe.serverArgs()
	return err
}

func adminTLS(certs string) (*tls.Config, error) {
	admin, adminErr := tls.LoadX509KeyPair(filepath.Join(certs, "admin.crt"), filepath.Join(certs, "admin.key"))
	ca, caErr := os.ReadFile(filepath.Join(certs, "ca.crt"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{ServerName: recipeServerName, RootCAs: roots, Certificates: []tls.Certificate{admin}}, errors.Join(adminErr, caErr)
}

// startRecipe starts the server for the first time, and waits until its namespace is usable.
func (t *Temporal) startRecipe(ctx context.Context, options TemporalOptions) (err error) {
	t.Client, err = client.NewLazyClient(t.clientOptions())
	if err != nil {
		return err
	}
	healthy := func(ctx context.Context, probe client.Client) error {
		_, err := probe.CheckHealth(ctx, &client.CheckHealthRequest{})
		return err
	}
	if err := t.startUntil(ctx, healthy); err != nil {
		return err
	}
	steps := []recipeStep{stepConnect, stepNamespace}
	query := &workflowservice.CountWorkflowExecutionsRequest{}
	if options.SearchAttributes {
		steps = append(steps, stepSearchAttributes)
		query.Query = queryWithAllAttributes()
	}
	if err := t.recipe.run(ctx, steps...); err != nil {
		return err
	}
	return t.process.Await(ctx, func(ctx context.Context) error {
		_, err := t.Client.CountWorkflow(ctx, query)
		return err
	})
}

// queryWithAllAttributes returns a query that the server refuses unless it has all of Poolforge's search attributes.
func queryWithAllAttributes() string {
	return strings.Join(searchAttributes, " = 'none' AND ") + " = 'none'"
}

// CheckCertificateRequired fails unless the server on PostgreSQL turns away a client that has no certificate.
func (t *Temporal) CheckCertificateRequired(ctx context.Context) error {
	config := t.tls.Clone()
	config.Certificates = nil
	config.NextProtos = []string{"h2"}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", t.Address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// In TLS 1.3 the refusal comes after the handshake. A server that admits the client sends its HTTP/2 settings instead.
	_, err = conn.Read(make([]byte, 1))
	if err == nil {
		return errors.New("the server admits a client without a certificate")
	}
	if !strings.Contains(err.Error(), "certificate required") {
		return fmt.Errorf("connect without a certificate: %w", err)
	}
	return nil
}

// Backup dumps the databases of the server on PostgreSQL.
func (t *Temporal) Backup(ctx context.Context) error { return t.recipe.run(ctx, stepBackup) }

// Restore stops the server, and starts it with the databases of the last Backup.
func (t *Temporal) Restore(ctx context.Context) error {
	t.Stop()
	if err := t.recipe.run(ctx, stepRestore, stepSchema); err != nil {
		return err
	}
	return t.Start(ctx)
}
