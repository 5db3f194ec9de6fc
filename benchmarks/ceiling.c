/* What the hardware allows: dimension-order routing of uniform traffic in synchronous rounds, with each
 * round's messages sorted by receiver, and no checks. Arguments: dimensions, packets. Prints hops per second. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct packet {
    uint32_t at, dest, source, hops;
};

static void sort_by_receiver(const struct packet *restrict from, size_t count, struct packet *restrict to,
                             uint32_t *restrict next, size_t processors) {
    memset(next, 0, processors * sizeof *next);
    for (const struct packet *p = from; p < from + count; p++) next[p->at]++;
    for (size_t address = 0, earlier = 0; address < processors; address++) {
        uint32_t own = next[address];
        next[address] = earlier;
        earlier += own;
    }
    for (const struct packet *p = from; p < from + count; p++) to[next[p->at]++] = *p;
}

static size_t forward(const struct packet *restrict inbox, size_t count, struct packet *restrict outbox) {
    struct packet *out = outbox;
    for (const struct packet *p = inbox; p < inbox + count; p++) {
        if (p->at == p->dest) continue;
        uint32_t highest_bit = 0x80000000u >> __builtin_clz(p->at ^ p->dest);
        *out++ = (struct packet){p->at ^ highest_bit, p->dest, p->source, p->hops + 1};
    }
    return out - outbox;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t processors = 1ul << atoi(argv[1]), each = atoi(argv[2]), count = processors * each, hops = 0;
    struct packet *outbox = malloc(count * sizeof *outbox), *inbox = malloc(count * sizeof *inbox);
    uint32_t *next = malloc(processors * sizeof *next);
    if (!outbox || !inbox || !next) return 3;
    for (size_t i = 0; i < count; i++)
        inbox[i] = outbox[i] = (struct packet){i / each, lrand48() % processors, i / each, 0};

    double start = seconds();
    while (count) {
        sort_by_receiver(outbox, count, inbox, next, processors);
        count = forward(inbox, count, outbox);
        hops += count;
    }
    printf("%f\n", hops / (seconds() - start));
}
