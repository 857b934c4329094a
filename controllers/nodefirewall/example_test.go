package nodefirewall_test

import (
	"fmt"
	"log"

	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/nodefirewall"
)

// A program lists the descriptor in manager.Program. It only guards nodePorts until a flag asks for the full firewall.
func ExampleController() {
	controller := nodefirewall.Controller()
	flags := pflag.NewFlagSet("ccm", pflag.ContinueOnError)
	controller.AddFlags(flags)
	if err := flags.Parse([]string{"--enable-node-firewall", "--node-firewall-id=7"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(controller.AskedBy(controllers.Settings{}), controller.Check(controllers.Settings{}))
	// Output: --enable-node-firewall <nil>
}
