package chaos

import (
	"context"
	"errors"

	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	templateFolder = "templates"
	templateName   = "base"
	templatePath   = templateFolder + "/" + templateName
)

// createTemplate makes what cloneFrom names. Like any foreign VM, it and its disk must come to no harm.
func (r *run) createTemplate(ctx context.Context) error {
	vm, err := r.VCenter.CreateVM(ctx, vcenter.ForeignVM{Name: templateName, Folder: templateFolder})
	if err != nil {
		return err
	}
	if err := r.VCenter.Object(vm).MarkAsTemplate(ctx); err != nil {
		return err
	}
	r.template = r.reread(vm)
	r.ledger.addForeign(r.template)
	return nil
}

// toggleCloneFrom makes every VM outdated.
func (r *run) toggleCloneFrom(ctx context.Context) error {
	if r.spec.Template.CloneFrom == "" {
		r.spec.Template.CloneFrom = templatePath
	} else {
		r.spec.Template.CloneFrom = ""
	}
	return r.restoreSpec(ctx)
}

// hideTemplate moves the template away while the pool needs it for new VMs.
func (r *run) hideTemplate(ctx context.Context) error {
	r.spec.Template.CloneFrom = templatePath
	err := errors.Join(r.VCenter.Move(ctx, r.template, "elsewhere"), r.restoreSpec(ctx), r.replaceNode(ctx))
	r.linger()
	return errors.Join(err, r.VCenter.Move(ctx, r.template, templateFolder))
}
