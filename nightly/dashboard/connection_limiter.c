#include "nightly/dashboard/connection_limiter.h"

#include <netdb.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tank/base/map.h"
#include "tank/os/clock.h"

struct ConnectionLimiter {
  pthread_mutex_t lock;
  int *waiting;  // The earliest first.
  size_t waiting_count, max_waiting;
  size_t download_count, max_downloads;
  Map wrong_tokens;  // A count for each address, since `counted_from_ms`.
  double counted_from_ms;
};

static void release(void *limiter) {
  arena_destroy(((ConnectionLimiter *)limiter)->wrong_tokens.arena);
}

ConnectionLimiter *limiter_create(Arena *arena, size_t max_connections) {
  ConnectionLimiter *limiter = arena_alloc(arena, 1, sizeof *limiter);
  *limiter =
      (ConnectionLimiter){PTHREAD_MUTEX_INITIALIZER, .max_waiting = max_connections / 4,
                          .max_downloads = max_connections / 2, .wrong_tokens = {arena_create()}};
  limiter->waiting = arena_alloc(arena, limiter->max_waiting, sizeof *limiter->waiting);
  arena_defer(arena, release, limiter);
  return limiter;
}

static void remove_waiting(ConnectionLimiter *limiter, size_t index) {
  limiter->waiting_count--;
  memmove(&limiter->waiting[index], &limiter->waiting[index + 1],
          (limiter->waiting_count - index) * sizeof limiter->waiting[0]);
}

void limiter_start_waiting(ConnectionLimiter *limiter, int fd) {
  pthread_mutex_lock(&limiter->lock);
  if (limiter->waiting_count == limiter->max_waiting) {
    // With bytes unread, it is the server that is slow, and the client keeps its connection.
    int unread_bytes = 0;
    ioctl(limiter->waiting[0], FIONREAD, &unread_bytes);
    if (!unread_bytes) shutdown(limiter->waiting[0], SHUT_RDWR);
    remove_waiting(limiter, 0);
  }
  limiter->waiting[limiter->waiting_count++] = fd;
  pthread_mutex_unlock(&limiter->lock);
}

void limiter_stop_waiting(ConnectionLimiter *limiter, int fd) {
  pthread_mutex_lock(&limiter->lock);
  for (size_t i = limiter->waiting_count; i-- > 0;)
    if (limiter->waiting[i] == fd) remove_waiting(limiter, i);
  pthread_mutex_unlock(&limiter->lock);
}

static void end_download(void *resource) {
  ConnectionLimiter *limiter = resource;
  pthread_mutex_lock(&limiter->lock);
  limiter->download_count--;
  pthread_mutex_unlock(&limiter->lock);
}

bool limiter_admits_download(ConnectionLimiter *limiter, Arena *arena) {
  pthread_mutex_lock(&limiter->lock);
  bool has_room = limiter->download_count < limiter->max_downloads;
  limiter->download_count += has_room;
  pthread_mutex_unlock(&limiter->lock);
  if (has_room) arena_defer(arena, end_download, limiter);
  return has_room;
}

bool limiter_admits_token(ConnectionLimiter *limiter, const struct sockaddr *address,
                          bool is_right) {
  char host[NI_MAXHOST] = "";
  socklen_t size =
      address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
  getnameinfo(address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
  double now_ms = clock_now_ms();
  pthread_mutex_lock(&limiter->lock);
  if (now_ms - limiter->counted_from_ms > WRONG_TOKEN_SECONDS * 1000) {
    arena_destroy(limiter->wrong_tokens.arena);
    limiter->wrong_tokens = (Map){arena_create()};
  }
  if (limiter->wrong_tokens.count == 0) limiter->counted_from_ms = now_ms;
  const MapEntry *entry = map_find(&limiter->wrong_tokens, host);
  size_t count = entry ? entry->number : 0;
  if (!is_right) map_entry(&limiter->wrong_tokens, host)->number++;
  pthread_mutex_unlock(&limiter->lock);
  return count < MAX_WRONG_TOKENS;
}
