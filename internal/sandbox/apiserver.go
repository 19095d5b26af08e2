package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// startAPIServer runs etcd and kube-apiserver itself, because the processes that envtest starts outlive a killed parent.
func (h *Hub) startAPIServer(ctx context.Context) error {
	ports, err := wire.FreePorts(3)
	if err != nil {
		return err
	}
	etcd, peer, secure := "http://"+wire.Loopback(ports[0]), "http://"+wire.Loopback(ports[1]), ports[2]
	if _, err := h.startTool("etcd", "--data-dir="+h.path("etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}

	cert, err := wire.NewCertificate("kube-apiserver")
	if err != nil {
		return err
	}
	token := rand.Text()
	certFile := h.path("apiserver.crt")
	keyFile := h.path("apiserver.key")
	tokenFile := h.path("tokens.csv")
	if err := errors.Join(os.WriteFile(certFile, cert.CertPEM, 0o600), os.WriteFile(keyFile, cert.KeyPEM, 0o600),
		os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600)); err != nil {
		return err
	}
	server, err := h.startTool("kube-apiserver", "--etcd-servers="+etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", secure), "--endpoint-reconciler-type=none",
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--token-auth-file="+tokenFile, "--authorization-mode=RBAC",
		"--service-account-key-file="+certFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false")
	if err != nil {
		return err
	}

	h.Config = &rest.Config{
		Host: "https://" + wire.Loopback(secure), BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: cert.CertPEM},
		QPS: -1, DisableCompression: true, WarningHandler: rest.NoWarnings{},
	}
	probe, err := discovery.NewDiscoveryClientForConfig(h.Config)
	if err != nil {
		return err
	}
	if err := server.Await(ctx, func(ctx context.Context) error { return probe.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return err
	}
	h.Kubeconfig = h.path("kubeconfig")
	return writeKubeconfig(h.Kubeconfig, h.Config)
}

func (h *Hub) startTool(name string, args ...string) (*proc.Process, error) {
	program, err := Tool(name)
	if err != nil {
		return nil, err
	}
	process, err := proc.Start(h.path(name+".log"), nil, program, args...)
	if err == nil {
		h.onClose(process.Kill)
	}
	return process, err
}

func (h *Hub) path(name string) string { return filepath.Join(h.Dir, name) }

func writeKubeconfig(path string, config *rest.Config) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
