package temporalconn

import (
	"context"
	"errors"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// Registered returns those of the Keyword search attributes that the namespace has. It needs only the right to list
// workflows. An attribute that is not registered would block a workflow, so with an error it returns none.
func Registered(ctx context.Context, temporal client.Client, names []string) ([]string, error) {
	all, err := accepts(ctx, temporal, names...)
	if err != nil {
		return nil, err
	}
	if all {
		return names, nil
	}
	var registered []string
	for _, name := range names {
		known, err := accepts(ctx, temporal, name)
		if err != nil {
			return nil, err
		}
		if known {
			registered = append(registered, name)
		}
	}
	return registered, nil
}

// accepts reports whether the server takes a query that uses all the attributes.
func accepts(ctx context.Context, temporal client.Client, names ...string) (bool, error) {
	query := strings.Join(names, " = 'none' AND ") + " = 'none'"
	_, err := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	_, unregistered := errors.AsType[*serviceerror.InvalidArgument](err)
	if unregistered {
		return false, nil
	}
	return err == nil, err
}
