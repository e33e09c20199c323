/* A kubeconfig's exec plugin: run in a child, and again before what it returned expires. What it prints is never
 * logged. */
#pragma once

#include "agent/base/loop.h"
#include "agent/kube/kubeconfig.h"
#include "agent/kube/pem.h"

#define PLUGIN_OUTPUT_MAX (1 * MIB)

typedef struct Plugin Plugin;

/* The kubeconfig is borrowed. authority is the CA's PEM, or NULL. ready() is called when a run has ended. */
Plugin *plugin_new(const Kubeconfig *kubeconfig, const char *authority, Callback ready, void *userdata);
void plugin_free(Plugin *plugin);
/* 0 when the identity can be used, -EINPROGRESS, or why the last run failed. */
int plugin_refresh(Plugin *plugin, Error *error);
const Identity *plugin_identity(const Plugin *plugin);
void plugin_rejected(Plugin *plugin);
/* What the last run returned has expired. */
bool plugin_expired(const Plugin *plugin);

/* Reads an ExecCredential into a zeroed identity, which the caller frees whatever the result. */
int plugin_decode(const char *output, const char *api_version, Identity *identity, usec_t *ret_expiry_wall_usec,
                  Error *error);
