#include "nightly/dashboard/door.h"

#include <netdb.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tank/formats/json.h"
#include "tank/os/clock.h"

struct Door {
  pthread_mutex_t lock;
  int waiting[MAX_WAITING];  // The earliest first.
  size_t waiting_count;
  json_t *wrong_tokens;  // For each address, since `counted_from_ms`.
  double counted_from_ms;
};

Door *door_create(Arena *arena) {
  Door door = {PTHREAD_MUTEX_INITIALIZER, .wrong_tokens = json_in_arena(arena, json_object())};
  return arena_copy(arena, &door, 1, sizeof door);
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
  if (now_ms - door->counted_from_ms > WRONG_TOKEN_SECONDS * 1000)
    json_object_clear(door->wrong_tokens);
  if (json_object_size(door->wrong_tokens) == 0) door->counted_from_ms = now_ms;
  json_int_t count = json_integer_value(json_object_get(door->wrong_tokens, host));
  if (!is_right) json_object_set_new(door->wrong_tokens, host, json_integer(count + 1));
  pthread_mutex_unlock(&door->lock);
  return count < MAX_WRONG_TOKENS;
}
