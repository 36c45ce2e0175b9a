package testenv

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// EtcdOptions are an etcd cluster's settings. The zero EtcdOptions give one member that speaks plain text.
type EtcdOptions struct {
	Members int
	// Certificates, if set, make it speak TLS and demand a client's certificate.
	Certificates *Certificates
}

// Etcd is a running etcd cluster.
type Etcd struct {
	Members []*EtcdMember
	scratch *scratch
}

// EtcdMember is one of its servers.
type EtcdMember struct {
	// Addr is the host:port for clients.
	Addr string

	command []string
	log     string
	probe   func(context.Context) error
	process *Process
}

// StartEtcd returns once every member is healthy.
func StartEtcd(ctx context.Context, options EtcdOptions) (_ *Etcd, err error) {
	program, err := etcdProgram(ctx)
	if err != nil {
		return nil, err
	}
	e := new(Etcd)
	if e.scratch, err = newScratch(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close())
		}
	}()
	var peers []string
	for i := range max(options.Members, 1) {
		name := fmt.Sprint("member", i)
		member, peerURL, err := newEtcdMember(program, name, e.scratch.path(name), options.Certificates)
		if err != nil {
			return nil, err
		}
		e.Members, peers = append(e.Members, member), append(peers, name+"="+peerURL)
	}
	starts, ctx := errgroup.WithContext(ctx) // none is healthy before most have started
	for _, member := range e.Members {
		member.command = append(member.command, "--initial-cluster="+strings.Join(peers, ","))
		starts.Go(func() error { return member.Start(ctx) })
	}
	return e, starts.Wait()
}

func etcdProgram(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("etcd"); err == nil {
		return path, nil
	}
	bin, err := CondaBin(ctx, "etcd-3.4", "etcd=3.4")
	if err != nil {
		return "", fmt.Errorf("put etcd on PATH; it could not be installed from conda-forge: %w", err)
	}
	return filepath.Join(bin, "etcd"), nil
}

func newEtcdMember(program, name, dir string, certificates *Certificates) (_ *EtcdMember, peerURL string, err error) {
	clientPort, errClient := FreePort()
	peerPort, errPeer := FreePort()
	if err := errors.Join(errClient, errPeer); err != nil {
		return nil, "", err
	}
	m := &EtcdMember{Addr: loopbackAddr(clientPort), log: dir + ".log", command: []string{program}}
	clientURL, peerURL := "http://"+m.Addr, "http://"+loopbackAddr(peerPort)
	transport := &http.Transport{DisableKeepAlives: true}
	if c := certificates; c != nil {
		pair, err := tls.LoadX509KeyPair(c.ClientCert, c.ClientKey)
		if err != nil {
			return nil, "", err
		}
		clientURL, transport.TLSClientConfig = "https://"+m.Addr, &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}
		m.command = append(m.command, "--cert-file="+c.ServerCert, "--key-file="+c.ServerKey, "--trusted-ca-file="+c.CA, "--client-cert-auth")
	}
	m.command = append(m.command, "--name="+name, "--data-dir="+dir, "--enable-grpc-gateway=false",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL)
	m.probe = func(ctx context.Context) error { return probeEtcd(ctx, transport, clientURL) }
	return m, peerURL, nil
}

func probeEtcd(ctx context.Context, transport *http.Transport, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/health", nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}

// Addrs returns the host:port of each member.
func (e *Etcd) Addrs() (addrs []string) {
	for _, m := range e.Members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// Close ends all members, and removes their data.
func (e *Etcd) Close() error {
	for _, m := range e.Members {
		m.Kill()
	}
	return e.scratch.remove()
}

// Start starts a member that was killed, with its data.
func (m *EtcdMember) Start(ctx context.Context) (err error) {
	m.process, err = startServer(ctx, exec.Command(m.command[0], m.command[1:]...), m.log, m.probe)
	return err
}

// PID returns the ID of the member's process.
func (m *EtcdMember) PID() int { return m.process.PID() }

// Kill ends the member at once, if it runs.
func (m *EtcdMember) Kill() {
	if m.process != nil {
		m.process.Kill()
	}
}
