package fleet

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// Ports measures the CPU time that one Service with very many ports takes. The size gives only the Nodes.
func (s Size) Ports() Scenario {
	tenRechecks := func(f *Fleet) (cpu float64) {
		f.settle()
		f.Aside(func() {
			before := f.cpu()
			f.Sleep(10 * time.Second)
			cpu = f.cpu() - before
		})
		return cpu
	}
	s.Services = 1
	args := []string{"--service-recheck-period=1s", "--nodebalancer-resync-period=0", "--service-health-period=0"}
	return Scenario{Name: "ports", Size: s, Args: args, Phases: []Phase{
		setUp(func(*Fleet, *Result) {}),
		{Name: "ten idle rechecks", Needed: true, Long: true, unthrottled: true, change: func(f *Fleet, result *Result) func() {
			return func() {
				f.serve("hundred", manyPorts(100))
				hundred := tenRechecks(f)
				f.deleteAll("hundred")
				f.serve("thousand", manyPorts(1000))
				// CPU time is counted in hundredths of a second, so a figure near zero says too little to multiply.
				linear := 10 * max(hundred, 0.05)
				result.Figures = append(result.Figures,
					Figure{"%.2f s of CPU with 100 ports", hundred, 0}, Figure{"%.2f s of CPU with 1,000 ports", tenRechecks(f), linear})
			}
		}},
		{Name: "an edit is refused on each", Long: true, unthrottled: true, restless: true, change: refuseEdit},
	}}
}

func refuseEdit(f *Fleet, result *Result) func() {
	const patience = 30 * time.Second
	f.Sim.SetQuirks(linodetest.Quirks{RefuseUnderscoreInCheckPath: true})
	before := f.cpu()
	f.UpdateService(named("thousand"), h.Annotated("check-type", "http"), h.Annotated("check-path", "/_refused"))
	return func() {
		result.timed("the Service said so", patience, func() {
			for began := time.Now(); time.Since(began) <= patience && !f.hasCondition("thousand", h.InSync, metav1.ConditionFalse); {
				f.Sleep(10 * time.Millisecond)
			}
		})
		result.Figures = append(result.Figures, Figure{"%.1f s of CPU", f.cpu() - before, 10})
	}
}

// Secrets counts the reads of idle Services' TLS Secrets, and measures the memory that large ones take.
func (s Size) Secrets() Scenario {
	return Scenario{Name: "Secrets", Size: s, Phases: []Phase{
		setUp(func(*Fleet, *Result) {}),
		{Name: "an idle minute", Long: true, unthrottled: true, restless: true, change: countSecretReads},
		// The first is near the largest that is served, and the second near the largest that Kubernetes stores.
		largeSecret(60), largeSecret(900),
	}}
}

func countSecretReads(f *Fleet, result *Result) func() {
	pair := testcert.New("web", 90)
	for i := range f.Services {
		f.PutTLSSecret(metav1.NamespaceDefault, web(i), pair.Chain(), pair.Key)
	}
	ownSecret := httpsPorts(2, func(service string, _ int32) string { return service })
	f.together(f.Services, func(i int) error { return f.createService(metav1.NamespaceDefault, web(i), ownSecret) })
	return func() {
		f.each(f.Services, "each Service is in sync", func(i int) bool {
			return f.hasCondition(web(i), h.InSync, metav1.ConditionTrue)
		})
		f.Aside(func() {
			// A Secret that has just been read is left alone for a minute.
			f.Sleep(time.Minute)
			before := len(f.Audit().On("secrets"))
			f.Sleep(time.Minute)
			// One for each 90 Secrets in each period, of which a minute can touch seven.
			most := 7 * (1 + f.Services/90)
			result.Figures = append(result.Figures,
				Figure{"%.0f reads of Secrets", float64(len(f.Audit().On("secrets")) - before), float64(most)})
		})
	}
}

func largeSecret(kilobytes int) Phase {
	name := fmt.Sprint("large-", kilobytes)
	change := func(f *Fleet, result *Result) func() {
		// The name is in the chain four times, and PEM makes it a third longer.
		pair := testcert.New(strings.Repeat("x", kilobytes*1000*3/4/4), 90)
		f.PutTLSSecret(metav1.NamespaceDefault, name, pair.Chain(), pair.Key)
		f.Must(f.createService(metav1.NamespaceDefault, name, httpsPorts(400, func(string, int32) string { return name })))
		return func() {
			f.each(1, "it is served or refused", func(int) bool {
				return f.hasCondition(name, h.InSync, metav1.ConditionTrue) || f.hasCondition(name, h.InSync, metav1.ConditionFalse)
			})
			result.Figures = append(result.Figures, Figure{"memory has peaked at %.0f MB", f.Memory().Peak, 300})
		}
	}
	return Phase{Name: fmt.Sprintf("one of %d KB on 400 ports", kilobytes), Long: true, unthrottled: true, change: change}
}
