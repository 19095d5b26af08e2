package preflight

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/deploy"
	"github.com/poolforge/poolforge/internal/problem"
)

func poolSchema() (*schema.Structural, error) {
	text, err := deploy.CRDs.ReadFile("crds/" + v1alpha1.GroupVersion.Group + "_vsphereagentpools.yaml")
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	return schema.NewStructural(&props)
}

// admit does to a manifest what the API server would, with the API server's own code, so the CRD need not be installed.
// It returns a pool beside the problems whenever enough is left to check further.
func admit(ctx context.Context, object *unstructured.Unstructured) (*v1alpha1.VsphereAgentPool, error) {
	s, err := poolSchema()
	if err != nil {
		return nil, err
	}
	fields := object.DeepCopy().Object
	delete(fields, "status")
	errs := metadataProblems(object)
	for _, path := range pruning.PruneWithOptions(fields, s, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		errs = append(errs, unknownField(path))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, s)
	defaulting.Default(fields, s)

	whole := fields["spec"] != nil
	if !whole {
		errs = append(errs, invalid("spec is required"))
	}
	violations := validate.NewSchemaValidator(s.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(fields).Errors
	slices.SortFunc(violations, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	for _, violation := range violations {
		errs = append(errs, invalid(strings.Replace(violation.Error(), " in body", "", 1)))
		if v, ok := errors.AsType[*openapierrors.Validation](violation); ok {
			whole = whole && v.Code() != openapierrors.RequiredFailCode && v.Code() != openapierrors.InvalidTypeCode
		}
	}
	if !whole {
		return nil, errors.Join(errs...)
	}
	broken, _ := cel.NewValidator(s, true, celconfig.PerCallLimit).Validate(ctx, nil, s, fields, nil, celconfig.RuntimeCELCostBudget)
	for _, rule := range append(broken, listtype.ValidateListSetsAndMaps(nil, s, fields)...) {
		if rule.Detail == "" {
			rule.Detail = rule.ErrorBody()
		}
		errs = append(errs, invalid(rule.Field+": "+rule.Detail))
	}
	pool := &v1alpha1.VsphereAgentPool{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, pool); err != nil {
		return nil, errors.Join(append(errs, invalid(err.Error()))...)
	}
	return pool, errors.Join(errs...)
}

func metadataProblems(object *unstructured.Unstructured) []error {
	var errs []error
	if want := v1alpha1.GroupVersion.String(); object.GetAPIVersion() != want {
		errs = append(errs, invalid("apiVersion must be "+want))
	}
	if len(validation.IsDNS1123Subdomain(object.GetName())) > 0 {
		errs = append(errs, invalid("metadata.name must be a name of lower-case letters, digits, dashes and dots"))
	}
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		errs = append(errs, invalid("metadata: "+err.Error()))
	}
	for _, path := range unknown {
		errs = append(errs, unknownField(path))
	}
	return errs
}

func invalid(what string) error {
	return problem.Config("InvalidField", "%s; correct the manifest", what)
}

func unknownField(path string) error {
	return problem.Config("UnknownField", "%s is not a field; correct its spelling or indentation, or remove it", path)
}
