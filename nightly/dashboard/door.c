#include "nightly/dashboard/door.h"

#include <netdb.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tank/base/map.h"
#include "tank/os/clock.h"

struct Door {
  pthread_mutex_t lock;
  int waiting[MAX_WAITING];  // The earliest first.
  size_t waiting_count;
  Map wrong_tokens;  // A count for each address, since `counted_from_ms`.
  double counted_from_ms;
};

static void release(void *door) { arena_destroy(((Door *)door)->wrong_tokens.arena); }

Door *door_create(Arena *arena) {
  Door *door = arena_alloc(arena, 1, sizeof *door);
  *door = (Door){PTHREAD_MUTEX_INITIALIZER, .wrong_tokens = {arena_create()}};
  arena_defer(arena, release, door);
  return door;
}

static void remove_waiting(Door *door, size_t index) {
  door->waiting_count--;
  memmove(&door->waiting[index], &door->waiting[index + 1],
          (door->waiting_count - index) * sizeof door->waiting[0]);
}

void door_start_waiting(Door *door, int fd) {
  pthread_mutex_lock(&door->lock);
  if (door->waiting_count == MAX_WAITING) {
    // With bytes unread, it is the server that is slow, and the client keeps its connection.
    int unread_bytes = 0;
    ioctl(door->waiting[0], FIONREAD, &unread_bytes);
    if (!unread_bytes) shutdown(door->waiting[0], SHUT_RDWR);
    remove_waiting(door, 0);
  }
  door->waiting[door->waiting_count++] = fd;
  pthread_mutex_unlock(&door->lock);
}

void door_stop_waiting(Door *door, int fd) {
  pthread_mutex_lock(&door->lock);
  for (size_t i = door->waiting_count; i-- > 0;)
    if (door->waiting[i] == fd) remove_waiting(door, i);
  pthread_mutex_unlock(&door->lock);
}

bool door_admits_token(Door *door, const struct sockaddr *address, bool is_right) {
  char host[NI_MAXHOST] = "";
  socklen_t size =
      address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
  getnameinfo(address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
  double now_ms = clock_now_ms();
  pthread_mutex_lock(&door->lock);
  if (now_ms - door->counted_from_ms > WRONG_TOKEN_SECONDS * 1000) {
    arena_destroy(door->wrong_tokens.arena);
    door->wrong_tokens = (Map){arena_create()};
  }
  if (door->wrong_tokens.count == 0) door->counted_from_ms = now_ms;
  const MapEntry *entry = map_find(&door->wrong_tokens, host);
  size_t count = entry ? entry->number : 0;
  if (!is_right) map_entry(&door->wrong_tokens, host)->number++;
  pthread_mutex_unlock(&door->lock);
  return count < MAX_WRONG_TOKENS;
}
