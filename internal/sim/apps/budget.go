package apps

import (
	"cmp"
	"regexp"
	"strconv"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Amount is a number of pods or a percentage of them.
type Amount intstr.IntOrString

// UnmarshalText reads 1 or 25%, quoted or not.
func (a *Amount) UnmarshalText(text []byte) error {
	*a = Amount(intstr.Parse(string(text)))
	return nil
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Name defaults to the workload's.
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Workload names the workload whose pods it covers. Without one it covers the whole namespace.
	Workload       string  `json:"workload,omitempty"`
	MaxUnavailable *Amount `json:"maxUnavailable,omitempty"`
	MinAvailable   *Amount `json:"minAvailable,omitempty"`
	// AlwaysAllow lets unready pods be evicted whatever the budget's state.
	AlwaysAllow bool `json:"alwaysAllow,omitempty"`
}

// Budgets are the budgets that the workload comes with.
func (w Workload) Budgets() []Budget {
	if !w.hasBudget() {
		return nil
	}
	first := Budget{
		Name: w.Name, Namespace: w.Namespace, Workload: w.Name,
		MaxUnavailable: w.PDBMaxUnavailable, MinAvailable: w.PDBMinAvailable, AlwaysAllow: w.PDBAlwaysAllow,
	}
	if !w.SecondBudget {
		return []Budget{first}
	}
	second := first
	second.Name += "-second"
	return []Budget{first, second}
}

func (a App) hasBudget() bool { return a.PDBMaxUnavailable != nil || a.PDBMinAvailable != nil }

// Object is the budget as Kubernetes holds it.
func (b Budget) Object() *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(b.Name, b.Workload), Namespace: namespaceOrDefault(b.Namespace)},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{},
			MaxUnavailable: (*intstr.IntOrString)(b.MaxUnavailable),
			MinAvailable:   (*intstr.IntOrString)(b.MinAvailable),
		},
	}
	if b.Workload != "" {
		budget.Spec.Selector = selector(b.Workload)
	}
	if b.AlwaysAllow {
		budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return budget
}

// Validate says what is wrong with the budget, if anything.
func (b Budget) Validate() error {
	if b.Name == "" && b.Workload == "" {
		return strictyaml.Invalid("workload", "a budget needs a workload, or a name if it covers the namespace")
	}
	if (b.MaxUnavailable == nil) == (b.MinAvailable == nil) {
		return strictyaml.Invalid("maxUnavailable", "a budget has one limit; set either this or minAvailable")
	}
	return cmp.Or(
		checkName("name", cmp.Or(b.Name, b.Workload)),
		checkName("namespace", namespaceOrDefault(b.Namespace)),
		checkAmount("maxUnavailable", b.MaxUnavailable),
		checkAmount("minAvailable", b.MinAvailable),
	)
}

var percentage = regexp.MustCompile(`^0*(100|[0-9]{1,2})%$`)

func checkAmount(field string, amount *Amount) error {
	if amount == nil || amount.Type == intstr.Int && amount.IntVal >= 0 || percentage.MatchString(amount.StrVal) {
		return nil
	}
	if _, err := strconv.ParseUint(amount.StrVal, 10, 31); err == nil {
		return strictyaml.Invalid(field, "%q is text, which Kubernetes refuses here; remove the quotes", amount.StrVal)
	}
	return strictyaml.Invalid(field, "%q is not an amount; use a number of pods such as 1, or 0%% to 100%%",
		(*intstr.IntOrString)(amount))
}
