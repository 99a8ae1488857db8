from bridge.notify.service import NotificationService as Notifications

__all__ = ["Notifications"]
