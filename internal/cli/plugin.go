package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// kubectl looks on the PATH for a plugin and for its completion under these names.
const (
	pluginFile     = "kubectl-poolforge"
	completionFile = "kubectl_complete-poolforge"
)

var (
	calledAs = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	isPlugin = calledAs == pluginFile || calledAs == completionFile
)

// ownName is what people type to run this program.
func ownName() string {
	if isPlugin {
		return "kubectl poolforge"
	}
	return "poolforge"
}

// serveKubectl makes the commands those of `kubectl poolforge`, if the program was called as that.
func serveKubectl(root *cobra.Command) {
	if !isPlugin {
		return
	}
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: ownName()}
	// kubectl's own script completes a plugin.
	root.CompletionOptions.DisableDefaultCmd = true
	for _, cmd := range root.Commands() {
		cmd.Example = commandInExample.ReplaceAllString(cmd.Example, "${1}"+ownName()+" ")
	}
	if calledAs == completionFile {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
}

var commandInExample = regexp.MustCompile(`(^|\s)poolforge `)

// withOwnName corrects the commands that a message quotes.
func withOwnName(message string) string {
	return strings.ReplaceAll(message, "`poolforge ", "`"+ownName()+" ")
}
