package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/rig"
)

// A controlPlane is Kubernetes' own servers. One certificate serves them all, and the node, at both ends.
type controlPlane struct {
	dir       string
	apiServer string // the program's path; the scheduler and the controllers are beside it
	etcdURL   string
	port      string
	cert, key []byte
	client    *kube.Client

	keep    []func() // what would end the directory and etcd, which last as long as the process
	running []func() // stops each of the other servers
}

// auditPolicy logs what tests and the programs under test ask for, and not what the cluster asks of itself.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, users: [cluster, "system:apiserver"]}
  - {level: Metadata}
`

const controllers = "serviceaccount,garbagecollector,resourcequota,persistentvolume-binder,pvc-protection,pv-protection"

func startControlPlane(etcd, apiServer string) (*controlPlane, error) {
	dir, remove, err := rig.ProcessDir()
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	p := &controlPlane{dir: dir, apiServer: apiServer, port: ports[0], etcdURL: "https://127.0.0.1:" + ports[1]}
	if err := p.writeFiles(); err != nil {
		return nil, err
	}
	client, err := kube.New(kube.Config{Kubeconfig: p.path("cluster.kubeconfig")})
	if err != nil {
		return nil, err
	}
	p.client = client.In("")
	cert, key, peer := p.path("cert.pem"), p.path("key.pem"), "https://127.0.0.1:"+ports[2]
	stop, err := rig.StartServer(p.path("etcd.log"), func() bool { return listening(ports[1]) }, etcd,
		"--data-dir="+p.path("etcd"), "--unsafe-no-fsync", "--enable-grpc-gateway=false",
		"--listen-client-urls="+p.etcdURL, "--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--cert-file="+cert, "--key-file="+key, "--trusted-ca-file="+cert, "--client-cert-auth",
		"--peer-cert-file="+cert, "--peer-key-file="+key, "--peer-trusted-ca-file="+cert, "--peer-client-cert-auth")
	if err != nil {
		return nil, err
	}
	p.keep = []func(){remove, stop}
	return p, p.startServers()
}

func (p *controlPlane) path(name string) string { return filepath.Join(p.dir, name) }

// startServers starts all but etcd. The scheduler and the controllers restart with
// the API server, because they would take up to half a minute to find it again.
func (p *controlPlane) startServers() error {
	cert, key := p.path("cert.pem"), p.path("key.pem")
	err := p.startServer("kube-apiserver", p.ready,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+p.port, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/24", "--tls-cert-file="+cert, "--tls-private-key-file="+key,
		"--etcd-servers="+p.etcdURL, "--etcd-cafile="+cert, "--etcd-certfile="+cert, "--etcd-keyfile="+key,
		"--kubelet-certificate-authority="+cert, "--kubelet-client-certificate="+cert, "--kubelet-client-key="+key,
		"--service-account-issuer=sandgate-test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--authorization-mode=RBAC", "--token-auth-file="+p.path("tokens.csv"),
		"--audit-policy-file="+p.path("audit.yaml"), "--audit-log-path="+p.path("audit.log"), "--profiling=false",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as on OpenShift, the strictest
		"--disable-admission-plugins=TaintNodesByCondition")               // No controller would lift the taint.
	if err != nil {
		return err
	}
	started := func() bool { return true }
	flags := []string{"--kubeconfig=" + p.path("cluster.kubeconfig"), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	return errors.Join(p.startServer("kube-scheduler", started, flags...),
		p.startServer("kube-controller-manager", started, append(flags, "--controllers="+controllers, "--flex-volume-plugin-dir="+p.path("plugins"))...))
}

func (p *controlPlane) startServer(name string, ready func() bool, flags ...string) error {
	// Tests are shorter of CPU than of memory.
	argv := append([]string{"env", "GOGC=300", filepath.Join(filepath.Dir(p.apiServer), name)}, flags...)
	stop, err := rig.StartServer(p.path(name+".log"), ready, argv...)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p.running = append(p.running, stop)
	return nil
}

func (p *controlPlane) stopServers() {
	for _, stop := range p.running {
		stop()
	}
	p.running = nil
}

func (p *controlPlane) ready() bool {
	time.Sleep(200 * time.Millisecond) // The question is costly to a server that is starting.
	return p.client.Group(corev1.SchemeGroupVersion).Get().AbsPath("/readyz").MaxRetries(0).Timeout(10*time.Second).Do(context.Background()).Error() == nil
}

func (p *controlPlane) writeFiles() (err error) {
	if p.cert, p.key, err = newCertificate(); err != nil {
		return err
	}
	var tokens []byte
	for _, user := range []string{"admin", "cluster"} {
		token := rand.Text()
		tokens = fmt.Appendf(tokens, "%s,%s,%[2]s,system:masters\n", token, user)
		err = errors.Join(err, clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: "https://127.0.0.1:" + p.port, CertificateAuthorityData: p.cert}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
			Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
			CurrentContext: "test",
		}, p.path(user+".kubeconfig")))
	}
	for name, data := range map[string][]byte{"cert.pem": p.cert, "key.pem": p.key, "tokens.csv": tokens, "audit.yaml": []byte(auditPolicy)} {
		err = errors.Join(err, os.WriteFile(p.path(name), data, 0o600))
	}
	return err
}

func newCertificate() (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "sandgate-test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalECPrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), err
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

func listening(port string) bool {
	conn, err := net.Dial("tcp4", "127.0.0.1:"+port)
	return err == nil && conn.Close() == nil
}
