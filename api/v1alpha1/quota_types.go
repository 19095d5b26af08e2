package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PoolQuota limits all pools of some namespaces together, on both platforms. It is cluster-scoped.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=pq
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PoolQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Whom the quota limits, and to what.
	Spec PoolQuotaSpec `json:"spec"`
	// What is used. The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status PoolQuotaStatus `json:"status,omitempty"`
}

// PoolQuotaList is a list of PoolQuotas.
//
// +kubebuilder:object:root=true
type PoolQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PoolQuota `json:"items"`
}

// PoolQuotaSpec names the namespaces and their limits.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set exactly one of namespaces and namespaceSelector"
type PoolQuotaSpec struct {
	// The namespaces of the pools.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=80
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^ *[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])? *$')",message="must be the bare name of one namespace, such as team-a"
	Namespaces []string `json:"namespaces,omitempty"`
	// Selects those namespaces by their labels instead. An empty selector selects all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// The limits. One that is unset does not apply.
	// +kubebuilder:validation:XValidation:rule="has(self.vms) || has(self.cpu) || has(self.memory) || has(self.disk)",message="set at least one of vms, cpu, memory and disk"
	Hard QuotaAmounts `json:"hard"`
}

// QuotaAmounts are sums over VMs.
type QuotaAmounts struct {
	// The number of VMs.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$')",message="must be a quantity that is not negative, such as 40, 512Gi or 1.5Ti"
	VMs *resource.Quantity `json:"vms,omitempty"`
	// Virtual CPUs.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$')",message="must be a quantity that is not negative, such as 40, 512Gi or 1.5Ti"
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory, such as `512Gi`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$')",message="must be a quantity that is not negative, such as 40, 512Gi or 1.5Ti"
	Memory *resource.Quantity `json:"memory,omitempty"`
	// The capacity of the disks that VMs are made with, such as `10Ti`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$')",message="must be a quantity that is not negative, such as 40, 512Gi or 1.5Ti"
	Disk *resource.Quantity `json:"disk,omitempty"`
}

// PoolQuotaStatus is what counts against a quota.
type PoolQuotaStatus struct {
	// The generation last acted on.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The VMs that exist or are admitted, including spares and those on their way out.
	Used QuotaAmounts `json:"used,omitzero"`
	// The VMs that may be made and have yet to be. No VM is made unless it is listed here.
	Admitted []Admission `json:"admitted,omitempty"`
	// `Ready`, which is False while the selector is invalid or selects nothing, or more is used than is allowed.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Admission is a quota's consent to one VM.
type Admission struct {
	// The UID of the VM's record.
	UID types.UID `json:"uid"`
	// The largest that the VM may be.
	Size VMSize `json:"size"`
}

// QuotaStanding is what a pool tells the other pools under its PoolQuotas.
type QuotaStanding struct {
	// The PoolQuota that keeps the pool from a VM that it wants, if any does.
	HeldBy string `json:"heldBy,omitempty"`
	// The VMs that its Machines lack, and that only a quota can keep it from making.
	Waiting int32 `json:"waiting,omitempty"`
	// Those of them that follow a node which it has retired. Their room is kept even from other pools' Machines.
	Successors int32 `json:"successors,omitempty"`
	// The unbound VMs that it would give up for another pool's Machines.
	Spares int32 `json:"spares,omitempty"`
	// The VMs that it is removing.
	Leaving int32 `json:"leaving,omitempty"`
	// Identifies the room that the latest plan had. The pool is planned again when that changes.
	PlannedWith string `json:"plannedWith,omitempty"`
}
