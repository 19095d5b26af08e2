package images_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	// token is the credential in every download URL.
	token  = "s3cr3t-token"
	sector = 2048
)

// imageService is an image service on loopback. Like the real one, it gives each download bytes of its own.
type imageService struct {
	url string

	mu       sync.Mutex
	modified time.Time
	sectors  int
	// fault, if set, answers each download.
	fault http.HandlerFunc
	// downloads counts the GET requests, and lastSent is the content that was made for the last.
	downloads int
	lastSent  []byte
}

func newImageService(t *testing.T) *imageService {
	service := &imageService{modified: time.Now(), sectors: 32}
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	service.url = server.URL + "/byapikey/" + token + "/4.20/x86_64/minimal.iso"
	return service
}

func (s *imageService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	content := volume(s.sectors, s.downloads)
	modified := s.modified
	var fault http.HandlerFunc
	if r.Method == http.MethodGet {
		s.downloads++
		s.lastSent = content
		fault = s.fault
	}
	s.mu.Unlock()
	if fault != nil {
		fault(w, r)
		return
	}
	http.ServeContent(w, r, "minimal.iso", modified, bytes.NewReader(content))
}

// volume returns an ISO 9660 volume that differs from those with another serial number.
func volume(sectors, serial int) []byte {
	content := make([]byte, sectors*sector)
	copy(content, strconv.Itoa(serial))
	copy(content[16*sector:], "\x01CD001")
	binary.LittleEndian.PutUint32(content[16*sector+80:], uint32(sectors))
	return content
}

// touch advances Last-Modified, as every reconcile of an InfraEnv does.
func (s *imageService) touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.modified = s.modified.Add(time.Minute)
}

// grow makes the content longer.
func (s *imageService) grow() {
	s.touch()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sectors++
}

func (s *imageService) setFault(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *imageService) downloadCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads
}

func (s *imageService) lastDigest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%x", sha256.Sum256(s.lastSent))
}
