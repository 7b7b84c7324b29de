#include "link/packet.h"

#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, struct span bytes, int fd) {
    union control control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.data, bytes.size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd >= 0 ? sizeof control : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) > 0;
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int *fd) {
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (received > 0 && message.msg_controllen >= CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return received;
}
