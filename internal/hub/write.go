package hub

import (
	"context"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var conflictBackoff = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.5}

// Patch changes an object's metadata or spec. It leaves alone the fields that the Go type lacks.
// A check inside change holds at the instant of the write, because a conflict repeats it on the latest version.
func Patch[T client.Object](ctx context.Context, c client.Client, seen T, change func(T) error) (T, error) {
	return retryOnConflict(ctx, c, seen, func(stored, edited T) error {
		if err := change(edited); err != nil {
			return err
		}
		if Equal(stored, edited) {
			return nil
		}
		return c.Patch(ctx, edited, guardedPatch(stored))
	})
}

// guardedPatch is a merge patch that conflicts unless the API server still holds that version.
func guardedPatch(from client.Object) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}

// retryOnConflict hands write an object and a copy to edit, and after a conflict does so with the latest version.
// It returns the copy if the write succeeded, and otherwise the last version read.
func retryOnConflict[T client.Object](ctx context.Context, c client.Client, seen T, write func(stored, edited T) error) (T, error) {
	outdated := false
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		if outdated {
			latest, err := readAgain(ctx, c, seen)
			if err != nil {
				return err
			}
			seen = latest
		}
		outdated = true
		edited := seen.DeepCopyObject().(T)
		if err := write(seen, edited); err != nil {
			return err
		}
		seen = edited
		return nil
	})
	return seen, err
}

// readAgain reads the latest version of an object. A namesake that has taken its place counts as not found.
func readAgain[T client.Object](ctx context.Context, c client.Reader, seen T) (T, error) {
	latest := reflect.New(reflect.TypeOf(seen).Elem()).Interface().(T)
	if err := c.Get(ctx, client.ObjectKeyFromObject(seen), latest); err != nil {
		return latest, err
	}
	if latest.GetUID() != seen.GetUID() {
		return latest, apierrors.NewNotFound(schema.GroupResource{}, seen.GetName())
	}
	return latest, nil
}
