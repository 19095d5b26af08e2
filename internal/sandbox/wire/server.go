// Package wire holds what the sandbox's servers share: loopback listeners, certificates, counters and hooks.
package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Server is an HTTP/1.1 server on a loopback port that can be taken away and brought back.
type Server struct {
	// Addr is the host and port.
	Addr string

	http  *http.Server
	mu    sync.Mutex
	away  bool
	conns map[net.Conn]struct{}
}

// Serve starts a server, with TLS unless cert is nil.
func Serve(handler http.Handler, cert *Certificate) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	s := &Server{Addr: listener.Addr().String(), conns: map[net.Conn]struct{}{}}
	s.http = &http.Server{
		Handler:           s.unlessAway(handler),
		ConnState:         s.track,
		ReadHeaderTimeout: time.Minute,
		// Killed clients and refused handshakes are routine here.
		ErrorLog: log.New(withoutHandshakeErrors{log.Writer()}, "", log.LstdFlags),
	}
	if cert != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{cert.Pair}, MinVersion: tls.VersionTLS12})
	}
	go func() {
		err := s.http.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Printf("sandbox: server on %s: %v", s.Addr, err)
		}
	}()
	return s, nil
}

// unlessAway drops a request that came over one connection while SetAway was still cutting the others.
func (s *Server) unlessAway(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		away := s.away
		s.mu.Unlock()
		if away {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	})
}

// SetAway cuts every connection, and each new one, until it is called with false.
func (s *Server) SetAway(away bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.away = away
	if away {
		for conn := range s.conns {
			cut(conn)
		}
	}
}

// Close stops the server without waiting for requests in flight.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(s.conns, conn)
	case s.away:
		cut(conn)
	case state == http.StateNew:
		s.conns[conn] = struct{}{}
	}
}

// cut skips the TLS goodbye, as a failed network would.
func cut(conn net.Conn) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_ = conn.Close()
}

type withoutHandshakeErrors struct{ io.Writer }

func (w withoutHandshakeErrors) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "TLS handshake error") {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

var issuedPorts sync.Map

// FreePorts returns n unused loopback ports for a child process. It never returns a port twice, and stays below the
// kernel's ephemeral range so that no outgoing connection takes a port while its owner restarts.
func FreePorts(n int) ([]int, error) {
	var ports []int
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		_, issued := issuedPorts.LoadOrStore(port, true)
		if issued || !isFree(port) {
			continue
		}
		ports = append(ports, port)
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, errors.New("no free loopback port")
}

func isFree(port int) bool {
	// A child that was forked meanwhile would keep the listener open until its exec, and the port with it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", Loopback(port))
	return err == nil && listener.Close() == nil
}

// Loopback returns the loopback address with the given port.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
