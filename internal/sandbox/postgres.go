package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// nobody is the user and group that PostgreSQL runs as when the sandbox runs as root, which PostgreSQL refuses.
const nobody = 65534

// Postgres is a PostgreSQL server that asks for a password, offers TLS, and keeps its port and data across restarts.
// Its other settings are the defaults, so a commit waits for the disk.
type Postgres struct {
	dir, password string
	port          int
	// user is nil to run as the sandbox's own user.
	user    *syscall.Credential
	process *proc.Process
}

func startPostgres(ctx context.Context) (*Postgres, error) {
	ports, err := wire.FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Postgres{port: ports[0], password: rand.Text()}
	if os.Geteuid() == 0 {
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	p.dir, err = os.MkdirTemp("", "poolforge-postgres-")
	if err != nil {
		return nil, err
	}
	err = p.initialize(ctx)
	if err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *Postgres) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Postgres) initialize(ctx context.Context) error {
	initdb, err := postgresTool("initdb")
	if err != nil {
		return err
	}
	certificate, err := wire.NewCertificate("postgres")
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{"password": []byte(p.password), "tls.crt": certificate.CertPEM, "tls.key": certificate.KeyPEM} {
		if err := errors.Join(os.WriteFile(p.path(name), content, 0o600), p.own(p.path(name))); err != nil {
			return err
		}
	}
	if err := p.own(p.dir); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, initdb, "--pgdata", p.path("data"), "--no-locale", "--encoding=UTF8",
		"--username=postgres", "--pwfile", p.path("password"), "--auth=scram-sha-256")
	command.Dir = p.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.user}
	output, err := command.CombinedOutput()
	if errors.Is(err, os.ErrPermission) && p.user != nil {
		return fmt.Errorf("PostgreSQL refuses root, and the user nobody may not run it from here; run as another user, or move the checkout: %w", err)
	}
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

// own gives a file to the user that the server runs as.
func (p *Postgres) own(path string) error {
	if p.user == nil {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

// env leads PostgreSQL's programs to the server, as its superuser.
func (p *Postgres) env() []string {
	return []string{
		"PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(p.port), "PGUSER=postgres", "PGPASSWORD=" + p.password,
		"PGSSLMODE=verify-full", "PGSSLROOTCERT=" + p.path("tls.crt"),
	}
}

// Start starts a stopped server, and waits until it has recovered.
func (p *Postgres) Start(ctx context.Context) (err error) {
	postgres, postgresErr := postgresTool("postgres")
	psql, psqlErr := postgresTool("psql")
	if err := errors.Join(postgresErr, psqlErr); err != nil {
		return err
	}
	p.process, err = proc.StartAs(p.user, p.path("server.log"), []string{"LC_ALL=C"}, postgres, "-D", p.path("data"),
		"--listen_addresses=127.0.0.1", "--port="+strconv.Itoa(p.port), "--unix_socket_directories=",
		"--ssl=on", "--ssl_cert_file="+p.path("tls.crt"), "--ssl_key_file="+p.path("tls.key"))
	if err != nil {
		return err
	}
	return p.process.Await(ctx, func(ctx context.Context) error {
		probe := exec.CommandContext(ctx, psql, "--no-psqlrc", "--command", "SELECT 1")
		probe.Env = p.env()
		return probe.Run()
	})
}

// Crash ends the server without a checkpoint, so that its next start replays the log.
// Unlike SIGKILL, SIGQUIT also ends the server's children and frees its shared memory.
func (p *Postgres) Crash() {
	if p.process != nil {
		p.process.End(syscall.SIGQUIT)
	}
}

func (p *Postgres) close() {
	p.Crash()
	_ = os.RemoveAll(p.dir)
}

// postgresTool is Tool for the programs that hack/tools.sh does not install.
func postgresTool(name string) (string, error) {
	path, err := Tool(name)
	if err != nil {
		return "", fmt.Errorf("%s is missing: run make postgres-tools", name)
	}
	return path, nil
}
