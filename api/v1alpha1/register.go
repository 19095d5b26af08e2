// Package v1alpha1 holds the pools of each platform, the records of their VMs, and their quotas.
//
// +kubebuilder:object:generate=true
// +groupName=agent-forge.containeroo.ch
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "agent-forge.containeroo.ch", Version: "v1alpha1"}

// AddToScheme registers all five resources.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &VsphereAgentPool{}, &VsphereAgentPoolList{}, &VsphereAgent{}, &VsphereAgentList{})
	s.AddKnownTypes(GroupVersion, &OpenStackAgentPool{}, &OpenStackAgentPoolList{}, &OpenStackAgent{}, &OpenStackAgentList{})
	s.AddKnownTypes(GroupVersion, &PoolQuota{}, &PoolQuotaList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
