/* Private to the executor: what STEP_CHECK_START keeps between its requests. */
#pragma once

typedef struct StartInquiry StartInquiry;

/* Takes NULL. */
void start_inquiry_free(StartInquiry *inquiry);
