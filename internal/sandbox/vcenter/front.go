package vcenter

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

var (
	soapCall        = regexp.MustCompile(`<(?:\w+:)?Body[^>]*>\s*<(?:\w+:)?(\w+)[^>]*>(?:\s*<_this[^>]*>([^<]*))?`)
	returnedTask    = regexp.MustCompile(`<returnval type="Task">([^<]+)`)
	restSessionID   = regexp.MustCompile(`[0-9a-f-]{36}`)
	restObjectID    = regexp.MustCompile(`/(id|urn):[^/]+`)
	versionedAction = regexp.MustCompile(`^"?urn:vim25/\d+(\.\d+)+"?$`)

	writesWithoutTask = []string{
		"CreateFolder", "MakeDirectory", "CreateDirectory", "DeleteDirectory", "AnswerVM", "UnregisterVM", "MarkAsTemplate", "SetField",
		"SetEntityPermissions",
	}
)

// front is the product's door to the simulator.
type front struct{ *VCenter }

func (f front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	switch {
	case strings.HasPrefix(path, "/folder/"):
		f.serveDatastore(w, r)
	case strings.HasPrefix(path, "/rest/"), strings.HasPrefix(path, "/api/"):
		f.serveREST(w, r)
	default:
		f.serveSOAP(w, r)
	}
}

func (f front) serveSOAP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		wire.Drop()
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	method, target := r.Method+" "+r.URL.Path, ""
	match := soapCall.FindSubmatch(body)
	if match != nil {
		method, target = string(match[1]), string(match[2])
	}
	f.calls.Add("soap " + method)
	fault := f.refuseEnvelope(r, method)
	if fault != nil {
		sendFault(w, fault)
		return
	}

	reply := f.askSimulator(method, r)
	switch {
	case reply.Code != http.StatusOK:
	case method == "Login":
		cookie, err := http.ParseSetCookie(reply.Header().Get("Set-Cookie"))
		if err == nil {
			f.noteLogin(f.soapLogins, cookie.Value, true)
		}
	case method == "Logout":
		f.noteSOAPLogout(cookieValue(r, soap.SessionCookieName))
	case strings.HasSuffix(method, "_Task") && !strings.HasPrefix(method, "Search"), slices.Contains(writesWithoutTask, method):
		f.wrote(method+" "+target, reply)
	}
	wire.Send(w, reply)
}

// refuseEnvelope returns the fault for a request that names no API version, or reads storage policies without leave.
func (f front) refuseEnvelope(r *http.Request, method string) types.BaseMethodFault {
	versioned := versionedAction.MatchString(r.Header.Get("SOAPAction"))
	switch {
	case r.URL.Path == vim25.Path && !versioned && !f.unversionedAllowed.Load():
		return &types.InvalidRequest{}
	case r.URL.Path == pbm.Path && method != "PbmRetrieveServiceContent":
		return f.authorize(need{f.Admin.ServiceContent.RootFolder, "StorageProfile.View"})
	}
	return nil
}

func sendFault(w http.ResponseWriter, fault types.BaseMethodFault) {
	type body struct{ Fault *soap.Fault }
	w.WriteHeader(http.StatusInternalServerError)
	// The client may be gone, on purpose.
	_ = xml.NewEncoder(w).Encode(soap.Envelope{Body: body{simulator.Fault(faultName(fault), fault)}})
}

func (f front) serveREST(w http.ResponseWriter, r *http.Request) {
	action := r.URL.Query().Get("~action") + r.URL.Query().Get("action")
	name := strings.TrimSpace(r.Method + " " + restObjectID.ReplaceAllString(strings.TrimPrefix(r.URL.Path, "/rest"), "") + " " + action)
	f.calls.Add("rest " + name)
	if f.failREST(w, r) {
		return
	}
	if strings.HasPrefix(action, "attach") && f.hasRESTLogin(r) && f.refuseAttachment(w, r) {
		return
	}

	reply := wire.Record(f.model.Service.ServeMux, r)
	session := strings.HasSuffix(r.URL.Path, "/session")
	switch {
	case reply.Code >= http.StatusMultipleChoices, r.Method == http.MethodGet, action == "get", strings.HasPrefix(action, "list"):
	case session && r.Method == http.MethodDelete:
		f.noteLogin(f.restLogins, r.Header.Get(restSessionHeader), false)
	case session:
		f.noteLogin(f.restLogins, restSessionID.FindString(reply.Body.String()), true)
	default:
		f.wrote(name, reply)
	}
	wire.Send(w, reply)
}

func (f front) serveDatastore(w http.ResponseWriter, r *http.Request) {
	f.calls.Add("datastore " + r.Method)
	file := "[" + r.URL.Query().Get("dsName") + "] " + strings.TrimPrefix(r.URL.Path, "/folder/")
	switch {
	case !f.mayUseDatastore(r):
		http.Error(w, "not authenticated", http.StatusUnauthorized)
	case f.authorize(f.needsToTransfer(f.datastoreOf(file))...) != nil:
		// vCenter gives a missing privilege the same status as a missing login.
		http.Error(w, "not authenticated", http.StatusUnauthorized)
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		f.model.Service.ServeMux.ServeHTTP(w, r)
	case !f.mayUploadTo(file):
		http.NotFound(w, r)
	case f.locked(file):
		http.Error(w, "the file is locked", http.StatusInternalServerError)
	default:
		reply := wire.Record(f.model.Service.ServeMux, r)
		if reply.Code < http.StatusMultipleChoices {
			f.wrote(r.Method+" "+file, reply)
		}
		wire.Send(w, reply)
	}
}

// mayUseDatastore checks what the simulator does not: that file transfers need a live session too.
func (f front) mayUseDatastore(r *http.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	username, password, _ := r.BasicAuth()
	return f.soapLogins[cookieValue(r, soap.SessionCookieName)] || username == f.username && password == f.password
}

func (f front) hasRESTLogin(r *http.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.restLogins[r.Header.Get(restSessionHeader)]
}

// wrote gives the hook its say on a write that succeeded.
func (f front) wrote(description string, reply *httptest.ResponseRecorder) {
	hook := f.afterWrite.Get()
	if hook == nil {
		return
	}
	match := returnedTask.FindSubmatch(reply.Body.Bytes())
	if match != nil {
		f.awaitTask(string(match[1]), 500*time.Millisecond)
	}
	if hook("vcenter " + description) {
		wire.Drop()
	}
}

func cookieValue(r *http.Request, name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}
