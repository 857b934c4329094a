package api

import "github.com/mooring-ccm/mooring/cloud/cloudapi"

// newDebugLog hides the certificate too, since a combined PEM file puts the key there.
func newDebugLog(token *cloudapi.Token) cloudapi.DebugLog {
	return cloudapi.NewDebugLog("Linode", token, "ssl_key", "ssl_cert")
}
