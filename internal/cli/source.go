package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/preflight"
)

// poolSource is the flags with which check and verify take pools from files or from the hub.
type poolSource struct {
	hubAccess
	files   []string
	options preflight.Options
}

func (s *poolSource) bind(cmd *cobra.Command) {
	s.hubAccess.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&s.files, "filename", "f", nil, "YAML or JSON file with pools, and perhaps their Secrets; - is standard input")
	bindWorkerSettings(cmd, &s.options)
}

// bindWorkerSettings adds the flags with which a command judges a pool as the workers would.
func bindWorkerSettings(cmd *cobra.Command, options *preflight.Options) {
	flags := cmd.Flags()
	flags.StringVar(&options.ISOCAFile, "iso-ca-file", "", "PEM file of CAs to trust for the image service, beside the system's")
	flags.BoolVar(&options.AllowCrossNamespaceSecrets, "allow-cross-namespace-secrets", false, "Set this if the workers have it")
	options.Allowed.Bind(flags)
}

// livePools connects, and returns at least one pool of the hub.
func (s *poolSource) livePools(cmd *cobra.Command, args []string) ([]*hub.Pool, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	pools, err := s.pools(cmd.Context(), optionalName(args))
	if exit, ok := errors.AsType[exitError](err); ok && exit.code == exitNotFound {
		return nil, fmt.Errorf("%w; to %s a file, use -f", err, cmd.Name())
	}
	return pools, err
}

// fileObjects connects, and returns the objects of the files. Each has a namespace, and at least one is a pool.
func (s *poolSource) fileObjects(cmd *cobra.Command) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, name := range s.files {
		read, err := readFile(name, cmd.InOrStdin())
		if err != nil {
			return nil, exitf(exitUsage, "-f %s: %w", name, err)
		}
		objects = append(objects, read...)
	}
	if !slices.ContainsFunc(objects, isPool) {
		var kinds []string
		for _, kind := range hub.Kinds {
			kinds = append(kinds, kind.Pool)
		}
		return nil, exitf(exitUsage, "there is no object of the kind %s in %s", strings.Join(kinds, " or "), strings.Join(s.files, ", "))
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	for _, object := range objects {
		if err := s.assignNamespace(object); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// assignNamespace gives the command's namespace to an object that has none, and refuses a pool that contradicts -n.
func (s *poolSource) assignNamespace(object *unstructured.Unstructured) error {
	own := object.GetNamespace()
	if own == "" {
		object.SetNamespace(s.namespace)
		return nil
	}
	asked := *s.kubeFlags.Namespace
	if isPool(object) && asked != "" && own != asked {
		return exitf(exitUsage, "the pool %s is in the namespace %s, not %s; leave out -n", object.GetName(), own, asked)
	}
	return nil
}

func isPool(object *unstructured.Unstructured) bool { return preflight.KindOf(object) != nil }

func readFile(name string, stdin io.Reader) ([]*unstructured.Unstructured, error) {
	if name == "-" {
		return preflight.ReadObjects(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return preflight.ReadObjects(file)
}

// onePool returns the pool that args names, or the only one that there is.
func (s *poolSource) onePool(cmd *cobra.Command, args []string) (*preflight.Subject, error) {
	if len(s.files) > 0 {
		return s.onePoolOfFiles(cmd, args)
	}
	pools, err := s.livePools(cmd, args)
	if err != nil {
		return nil, err
	}
	if len(pools) > 1 {
		return nil, severalPools(keysOf(pools))
	}
	return preflight.FromHub(s.client, pools[0], s.options), nil
}

func (s *poolSource) onePoolOfFiles(cmd *cobra.Command, args []string) (*preflight.Subject, error) {
	objects, err := s.fileObjects(cmd)
	if err != nil {
		return nil, err
	}
	var chosen *unstructured.Unstructured
	typed := optionalName(args)
	var keys []hub.PoolKey
	for _, object := range objects {
		key := preflight.KeyOf(object)
		if !isPool(object) || !typed.fits(key) {
			continue
		}
		elsewhere := func(other hub.PoolKey) bool { return other.Kind == key.Kind && other.Name == key.Name && other != key }
		if slices.ContainsFunc(keys, elsewhere) {
			return nil, exitf(exitUsage, "there is a pool %s in several namespaces; give a file with one of them", object.GetName())
		}
		// Of two documents for one pool the later counts, as it would once both were applied.
		chosen = object
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if chosen == nil {
		return nil, exitf(exitNotFound, "there is no pool %s in %s", typed.label(poolResource), strings.Join(s.files, ", "))
	}
	if len(keys) > 1 {
		return nil, severalPools(keys)
	}
	return preflight.FromFile(cmd.Context(), s.client, chosen, objects, s.options), nil
}

// severalPools lists the names to choose from, with their kinds if there are several.
func severalPools(pools []hub.PoolKey) error {
	mixed := slices.ContainsFunc(pools, func(pool hub.PoolKey) bool { return pool.Kind != pools[0].Kind })
	var names []string
	for _, pool := range pools {
		name := pool.Name
		if mixed {
			name = poolResource.qualified(pool.Kind, name)
		}
		names = append(names, name)
	}
	return exitf(exitUsage, "there are several pools; name one of: %s", strings.Join(names, ", "))
}
