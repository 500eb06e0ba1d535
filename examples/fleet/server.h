// A private Valkey server on loopback, for as long as the example runs. Nothing here is about xjit.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <stdexcept>
#include <string>

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace example {

class Server {
 public:
  static constexpr char kHost[] = "127.0.0.1";

  /// Returns once the server says that it listens.
  explicit Server(const char* program) {
    int input[2], output[2];
    if (pipe(input) != 0 || pipe(output) != 0) throw std::runtime_error("cannot make a pipe");
    process_ = fork();
    if (process_ < 0) throw std::runtime_error("cannot fork");
    if (process_ == 0) {
#ifdef __linux__
      prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case the example itself is killed.
#endif
      dup2(input[0], STDIN_FILENO);
      dup2(output[1], STDOUT_FILENO);
      close(input[1]);
      execlp(program, program, "-", nullptr);  // It reads its settings from the pipe, where others cannot see them.
      _exit(127);
    }
    close(input[0]);
    close(output[1]);
    log_ = output[0];
    const std::string settings = std::string("bind ") + kHost + "\nport " + std::to_string(port_) + "\nrequirepass " +
                                 password_ + "\nsave \"\"\nmaxmemory 64mb\nmaxmemory-policy allkeys-lru\n";
    const bool sent = write(input[1], settings.data(), settings.size()) > 0;
    close(input[1]);

    std::string log;
    for (char next = 0; !log.ends_with("Ready to accept connections"); log += next) {
      if (!sent || read(log_, &next, 1) != 1) throw std::runtime_error(program + (" did not start\n" + log));
    }
  }
  Server(const Server&) = delete;
  ~Server() {
    Kill();
    waitpid(process_, nullptr, 0);
    close(log_);
  }

  void Kill() const { kill(process_, SIGKILL); }

  int port() const { return port_; }
  const std::string& password() const { return password_; }

 private:
  static int FreePort() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    inet_pton(AF_INET, kHost, &address.sin_addr);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    const bool bound = bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
    close(probe);
    if (!bound) throw std::runtime_error("cannot find a free port on loopback");
    return ntohs(address.sin_port);
  }

  static std::string RandomPassword() {
    std::random_device random;
    std::string password;
    while (password.size() < 40) password += std::to_string(random());
    return password;
  }

  int port_ = FreePort();
  std::string password_ = RandomPassword();
  pid_t process_ = 0;
  int log_ = -1;
};

}  // namespace example
