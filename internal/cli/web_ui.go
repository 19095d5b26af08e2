package cli

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// webUI locates workflows in Temporal's Web UI.
type webUI struct{ address, namespace string }

func (ui *webUI) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&ui.address, "temporal-ui", "", "URL of Temporal's Web UI, for links; defaults to $TEMPORAL_UI_URL")
	flags.StringVar(&ui.namespace, "temporal-namespace", "", `Temporal namespace, for links; defaults to $TEMPORAL_NAMESPACE, then "default"`)
}

// readEnvironment fills in what the flags left out.
func (ui *webUI) readEnvironment() {
	ui.address = cmp.Or(ui.address, os.Getenv("TEMPORAL_UI_URL"))
	ui.namespace = cmp.Or(ui.namespace, os.Getenv("TEMPORAL_NAMESPACE"), "default")
}

func (ui webUI) link(workflowID string) string {
	if ui.address == "" {
		return ""
	}
	return strings.TrimRight(ui.address, "/") + "/namespaces/" + url.PathEscape(ui.namespace) + "/workflows/" + url.PathEscape(workflowID)
}
