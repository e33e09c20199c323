/* Surveys from saved kubectl output, one for each Node. A hold is planned for all pods of a node at once, and kubectl
 * lists pods by namespace. So the pods of several nodes wait on disk, and only one node's are in memory at a time. */
#pragma once

#include "agent/base/spool.h"
#include "agent/hold/survey.h"

#define SURVEY_FILE_NODES_MAX 20000
#define SURVEY_FILE_PODS_MAX 10000 /* unfinished, of one node */

typedef struct SavedNode {
    Survey survey;
    SpoolList spooled; /* the pods that the survey does not have yet */
    bool has_pods;     /* finished ones count */
} SavedNode;

typedef struct SurveyFiles {
    SavedNode *nodes; /* sorted by name */
    size_t n_nodes;
    size_t n_pods;           /* in the file */
    size_t n_pods_elsewhere; /* on a node that is not among these */
    size_t n_empty_nodes;
    Spool spool;
} SurveyFiles;

void survey_files_done(SurveyFiles *files);
/* Both files are output of `kubectl get` or `kubectl cluster-info dump`, in JSON or YAML. Whatever is wrong with them
 * is found here. */
int survey_files_read(SurveyFiles *files, const char *node_path, const char *pods_path, Error *error);
/* Moves the node's survey, with all its pods, to the caller. */
int survey_files_take(SurveyFiles *files, SavedNode *node, Survey *ret, Error *error);
