package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const recipePage = "docs/temporal.md"

// recipeStep names a block of commands in docs/temporal.md, whose fence reads "```sh <name>".
type recipeStep string

// The steps of the recipe. The sandbox has its own settings in place of the page's.
const (
	stepSettings         recipeStep = "settings"
	stepDatabases        recipeStep = "databases"
	stepSchema           recipeStep = "schema"
	stepCertificates     recipeStep = "certificates"
	stepServer           recipeStep = "server"
	stepConnect          recipeStep = "connect"
	stepNamespace        recipeStep = "namespace"
	stepSearchAttributes recipeStep = "search-attributes"
	stepChart            recipeStep = "chart"
	stepBackup           recipeStep = "backup"
	stepRestore          recipeStep = "restore"
)

var stepBlock = regexp.MustCompile("(?ms)^```sh (\\S+)\n(.*?)^```$")

// recipe runs the commands of docs/temporal.md as they stand there, so that the page cannot drift from what is tested.
type recipe struct {
	root  string
	steps map[recipeStep]string
	// env is the commands' whole environment, so that a developer's own settings cannot lead them out of the sandbox.
	env []string
}

func readRecipe(home string) (*recipe, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	page, err := os.ReadFile(filepath.Join(root, recipePage))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(root, ".tools", "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
	r := &recipe{root: root, steps: map[recipeStep]string{}, env: []string{"HOME=" + home, "PATH=" + path}}
	for _, block := range stepBlock.FindAllStringSubmatch(string(page), -1) {
		r.steps[recipeStep(block[1])] = block[2]
	}
	return r, nil
}

// with returns the recipe with further variables.
func (r recipe) with(env ...string) *recipe {
	r.env = slices.Concat(r.env, env)
	return &r
}

func (r *recipe) script(steps ...recipeStep) (string, error) {
	var script strings.Builder
	for _, step := range steps {
		commands, found := r.steps[step]
		if !found {
			return "", fmt.Errorf("%s has no block that begins with \"```sh %s\"", recipePage, step)
		}
		script.WriteString(commands)
	}
	return script.String(), nil
}

// run runs the steps in one shell, and stops at the first command that fails.
func (r *recipe) run(ctx context.Context, steps ...recipeStep) error {
	script, err := r.script(steps...)
	if err != nil {
		return err
	}
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir = r.root
	shell.Env = r.env
	output, err := shell.CombinedOutput()
	if err != nil {
		return fmt.Errorf("the steps %v of %s: %w\n%s", steps, recipePage, err, output)
	}
	return nil
}

// serverArgs returns the arguments for a bash that becomes the server, so that signals reach the server itself.
func (r *recipe) serverArgs() ([]string, error) {
	command, err := r.script(stepServer)
	return []string{"-c", `cd "$1" && exec ` + command, "bash", r.root}, err
}
