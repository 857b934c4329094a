package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/internal/words"
)

// explainFlagError says what to do about a flag that could not be parsed.
func explainFlagError(command *cobra.Command, args []string, err error) error {
	if removed := removedFlags(command, args); removed != nil {
		return removed
	}
	if meant := likelyMeant(command, err); meant != "" {
		return fmt.Errorf("%w (did you mean --%s?)", err, meant)
	}
	if strings.Contains(err.Error(), "unrecognized feature gate") {
		return fmt.Errorf("%w. Upstream removes a gate once its feature is settled: drop it from --feature-gates", err)
	}
	return err
}

// likelyMeant returns the flag that is nearest to an unknown one, or "".
func likelyMeant(command *cobra.Command, err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return ""
	}
	var known []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	return words.Nearest(unknown.GetSpecifiedName(), known)
}

// removedFlags names them all at once, since an old manifest often has several.
func removedFlags(command *cobra.Command, args []string) error {
	var errs []error
	for _, arg := range args {
		written, _, _ := strings.Cut(arg, "=")
		name := strings.ReplaceAll(strings.TrimLeft(written, "-"), "_", "-")
		isUnknownFlag := strings.HasPrefix(arg, "-") && command.Flags().Lookup(name) == nil
		if advice := removal(name); isUnknownFlag && advice != "" {
			errs = append(errs, fmt.Errorf("%s was removed upstream %s", written, advice))
		}
	}
	return errors.Join(errs...)
}

// removal says when upstream removed a flag and what to do instead, or is "" for any other name.
func removal(name string) string {
	const logs = "in Kubernetes 1.26: drop it. "
	switch name {
	case "port":
		return "in Kubernetes 1.24, with plain HTTP: drop it. " +
			"--secure-port serves health checks and metrics over HTTPS, and --secure-port=0 serves nothing"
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
	case "cloud-provider-gce-lb-src-cidrs", "cloud-provider-gce-l7lb-src-cidrs",
		"azure-container-registry-config", "google-json-key":
		return "with its built-in cloud providers: drop it"
	case "service-account-private-key-file":
		return "from cloud-controller-managers, which make no tokens: drop it"
	case "tls-ca-file":
		return "as it had no effect: put the CA's certificate after the server's in --tls-cert-file"
	}
	return ""
}
