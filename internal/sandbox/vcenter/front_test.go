package vcenter

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/vim25"
)

func TestUnversionedRequestsAreRefusedUnlessAllowed(t *testing.T) {
	door := front{&VCenter{}}
	request := httptest.NewRequest(http.MethodPost, vim25.Path, http.NoBody)
	require.NotNil(t, door.refuseEnvelope(request, "Login"))

	door.AllowUnversionedRequests(true)
	require.Nil(t, door.refuseEnvelope(request, "Login"))

	door.AllowUnversionedRequests(false)
	require.NotNil(t, door.refuseEnvelope(request, "Login"))
}
