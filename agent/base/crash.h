/* Lets tests kill the daemon at a chosen step of an action: PODMEND_CRASH_AT=NAME. */
#pragma once

/* At the named point, and only the first time, the daemon and this process die by SIGKILL. */
void crash_point(const char *name);
/* The same for the point "WHEN-WHAT". */
void crash_point_at(const char *when, const char *what);
/* The same, a moment later, so that a call that has just been started is under way. */
void crash_point_soon(const char *name);
/* Called once by the daemon, before it has children. */
void crash_arm(void);
