// cert-manager's three programs, over its own packages. Upstream's mains are in modules that can't be had.
// The controller has the CA and self-signed issuers only, and none of the three elects a leader.
package main

import (
	"context"
	"log"
	"os"

	"github.com/cert-manager/cert-manager/internal/webhook"
	"github.com/cert-manager/cert-manager/pkg/api"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	"github.com/cert-manager/cert-manager/pkg/logs"
	"github.com/cert-manager/cert-manager/pkg/util"
	"github.com/cert-manager/cert-manager/pkg/webhook/options"
	"github.com/spf13/pflag"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func runWebhook(ctx context.Context, flags *pflag.FlagSet) {
	settings := must(options.NewWebhookConfiguration())
	options.AddConfigFlags(flags, settings)
	check(flags.Parse(os.Args[2:]))
	check(must(webhook.NewCertManagerWebhookServer(logs.Log, *settings)).Run(ctx))
}

func runInjector(ctx context.Context, _ *pflag.FlagSet) {
	check(scheme.AddToScheme(api.Scheme))
	check(apiextensions.AddToScheme(api.Scheme))
	settings := ctrl.Options{Scheme: api.Scheme, Metrics: metrics.Options{BindAddress: metricsAddress}}
	manager := must(ctrl.NewManager(util.RestConfigWithUserAgent(ctrl.GetConfigOrDie(), "cainjector"), settings))
	check(cainjector.RegisterAllInjectors(ctx, manager, cainjector.SetupOptions{
		EnableCertificatesDataSource: true,
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName:   true,
			cainjector.ValidatingWebhookConfigurationName: true,
			cainjector.CustomResourceDefinitionName:       true,
		},
	}))
	check(manager.Start(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	programs := map[string]func(context.Context, *pflag.FlagSet){
		"controller": runController,
		"webhook":    runWebhook,
		"cainjector": runInjector,
	}
	logs.InitLogs()
	ctrl.SetLogger(logs.Log)
	ctx := logs.NewContext(ctrl.SetupSignalHandler(), logs.Log)
	programs[os.Args[1]](ctx, pflag.NewFlagSet(os.Args[1], pflag.ContinueOnError))
}
