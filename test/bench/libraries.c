/* The least memory that podmend could use: this loads the same libraries, sets them up, and prints its own status. */
#include <curl/curl.h>
#include <stdio.h>

int main(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return 1;

    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 1;
    for (int c = 0; (c = fgetc(status)) != EOF;)
        (void)putchar(c);
    (void)fclose(status);
    curl_global_cleanup();
    return 0;
}
