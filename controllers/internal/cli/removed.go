package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/internal/words"
)

// removal says when upstream removed a flag and what to do instead, or is "" for any other name.
func removal(name string) string {
	const logs = "in Kubernetes 1.26: drop it. "
	switch name {
	case "port":
		return "in Kubernetes 1.24, with plain HTTP: drop it. --secure-port serves health checks and metrics over HTTPS, and --secure-port=0 serves nothing"
	case "address":
		return "in Kubernetes 1.24, with plain HTTP: use --bind-address"
	case "logtostderr", "alsologtostderr", "stderrthreshold", "one-output":
		return logs + "Every log line goes to standard error, and -v says how many there are"
	case "log-dir", "log-file", "log-file-max-size", "skip-log-headers":
		return logs + "Logs go to standard error, where kubectl logs reads them"
	case "add-dir-header", "skip-headers", "log-backtrace-at":
		return logs + "--logging-format chooses the form of log lines"
	case "experimental-logging-sanitization":
		return "in Kubernetes 1.24: drop it. Credentials are never logged"
	case "cloud-provider-gce-lb-src-cidrs", "cloud-provider-gce-l7lb-src-cidrs", "azure-container-registry-config", "google-json-key":
		return "with its built-in cloud providers: drop it"
	case "service-account-private-key-file":
		return "from cloud-controller-managers, which make no tokens: drop it"
	case "tls-ca-file":
		return "as it had no effect: put the CA's certificate after the server's in --tls-cert-file"
	}
	return ""
}

// explainFlagError names every removed flag at once, since an old manifest often has several, or else the flag that was likely meant.
func explainFlagError(command *cobra.Command, args []string, err error) error {
	var errs []error
	for _, arg := range args {
		written, _, _ := strings.Cut(arg, "=")
		name := strings.ReplaceAll(strings.TrimLeft(written, "-"), "_", "-")
		if advice := removal(name); advice != "" && strings.HasPrefix(arg, "-") && command.Flags().Lookup(name) == nil {
			errs = append(errs, fmt.Errorf("%s was removed upstream %s", written, advice))
		}
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && len(errs) == 0 && unknown.GetSpecifiedShortnames() == "" {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
		if meant := words.Nearest(unknown.GetSpecifiedName(), known); meant != "" {
			return fmt.Errorf("%w (did you mean --%s?)", err, meant)
		}
	}
	if len(errs) == 0 && strings.Contains(err.Error(), "unrecognized feature gate") {
		return fmt.Errorf("%w. Upstream removes a gate once its feature is settled: drop it from --feature-gates", err)
	}
	if len(errs) == 0 {
		return err
	}
	return errors.Join(errs...)
}
