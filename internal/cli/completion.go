package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// completionTimeout is short, because a shell is waiting.
const completionTimeout = 5 * time.Second

func (h *hubAccess) completeContext(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return slices.Sorted(maps.Keys(h.kubeconfig().Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeNamespace offers the namespaces that have a pool.
func (h *hubAccess) completeNamespace(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	h.allNamespaces = true
	return h.suggest(cmd.Context(), poolKind, typed, metav1.Object.GetNamespace), cobra.ShellCompDirectiveNoFileComp
}

// completeName completes the first argument with the objects of a kind.
func (h *hubAccess) completeName(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return h.suggest(cmd.Context(), kind, typed, metav1.Object.GetName), cobra.ShellCompDirectiveNoFileComp
	}
}

// suggest returns those words of a kind's objects that begin with what was typed. A failure suggests nothing.
func (h *hubAccess) suggest(ctx context.Context, kind, typed string, wordOf func(metav1.Object) string) []string {
	h.requestTimeout = completionTimeout
	if err := h.connect(); err != nil {
		return nil
	}
	list := metadataList(kind)
	if err := h.client.List(ctx, list, h.scope()); err != nil {
		return nil
	}
	var words []string
	for i := range list.Items {
		word := wordOf(&list.Items[i])
		if strings.HasPrefix(word, typed) {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
